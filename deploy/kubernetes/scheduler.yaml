apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 1
  selector:
    matchLabels: { app: emdex-scheduler }
  template:
    metadata:
      labels: { app: emdex-scheduler }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: scheduler
          image: emdex
          args: [scheduler]
          envFrom:
            - configMapRef: { name: emdex }
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: emdex, key: REDIS_PASSWORD }
            - { name: EMDEX_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0" }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
