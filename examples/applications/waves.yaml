apiVersion: trimtab.dev/v1alpha1
kind: Placement
metadata: {name: everywhere}
spec: {all: true}
---
apiVersion: trimtab.dev/v1alpha1
kind: ApplicationBinding
metadata: {name: live}
spec:
  application: shop
  placement: everywhere
---
apiVersion: trimtab.dev/v1alpha1
kind: ApplicationDeployment
metadata: {name: live}
spec:
  binding: live
  waves:
  - targets: [target-1]
  - size: 50%
  progressDeadline: 10m
