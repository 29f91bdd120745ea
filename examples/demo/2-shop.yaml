apiVersion: trimtab.dev/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: demo
spec:
  descriptor:
    type: shop
    version: "2.1"
    description: A storefront and its settings.
  selector:
    matchLabels:
      app.kubernetes.io/part-of: shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: demo
  labels:
    app.kubernetes.io/part-of: shop
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: web
  template:
    metadata:
      labels:
        app.kubernetes.io/name: web
        app.kubernetes.io/part-of: shop
      annotations:
        # On the local control plane, the pods fail until this is removed.
        localcluster.trimtab.dev/fail: ImagePullBackOff
    spec:
      containers:
      - name: web
        image: nginx:1.27
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: demo
  labels:
    app.kubernetes.io/part-of: shop
spec:
  selector:
    app.kubernetes.io/name: web
  ports:
  - port: 80
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: demo
  labels:
    app.kubernetes.io/part-of: shop
data:
  currency: EUR
