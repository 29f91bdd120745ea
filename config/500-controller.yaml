apiVersion: apps/v1
kind: Deployment
metadata:
  name: trimtab-controller
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/component: controller
spec:
  # Further replicas stand by, or with --buckets share the keys.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trimtab
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: trimtab-controller
      enableServiceLinks: false
      # Longer than --drain-timeout and the time that releasing Leases can take.
      terminationGracePeriodSeconds: 40
      securityContext:
        # The image names its user. OpenShift gives the pod another, and refuses a fixed runAsUser.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/component: controller
      containers:
      - name: controller
        image: ko://github.com/trimtab-dev/trimtab/cmd/controller
        ports:
        - name: probes
          containerPort: 8080
        - name: metrics
          containerPort: 9090
        readinessProbe:
          httpGet:
            path: /readyz
            port: probes
          periodSeconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: probes
          initialDelaySeconds: 15
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
          limits:
            memory: 2Gi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: trimtab-controller
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/component: controller
spec:
  selector:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/component: controller
  ports:
  - name: metrics
    port: 9090
    targetPort: metrics
