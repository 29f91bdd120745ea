apiVersion: apps/v1
kind: Deployment
metadata:
  name: trimtab-webhook
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trimtab
        app.kubernetes.io/component: webhook
    spec:
      serviceAccountName: trimtab-webhook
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
            app.kubernetes.io/component: webhook
      containers:
      - name: webhook
        image: ko://github.com/trimtab-dev/trimtab/cmd/webhook
        # A private GKE cluster's control plane reaches pods only on 443 and 10250.
        args: [--webhook-address=:10250]
        ports:
        - name: probes
          containerPort: 8081
        - name: metrics
          containerPort: 9091
        - name: https
          containerPort: 10250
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
        # Keeps serving until the API server has stopped sending requests here.
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
          limits:
            memory: 1Gi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: trimtab-webhook
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/component: webhook
  ports:
  - name: https
    port: 443
    targetPort: https
  - name: metrics
    port: 9090
    targetPort: metrics
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trimtab-webhook
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/component: webhook
