# No liveness probes: a worker waits out a Redis outage, and a restart would not help it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: index-worker
spec:
  # autoscaling.yaml sets the replicas.
  selector:
    matchLabels: { app: emdex-index-worker }
  template:
    metadata:
      labels: { app: emdex-index-worker }
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: index-worker
          image: emdex
          args: [worker, --role, index]
          envFrom:
            - configMapRef: { name: emdex }
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: emdex, key: REDIS_PASSWORD }
            - { name: EMDEX_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0" }
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: { name: emdex, key: AWS_ACCESS_KEY_ID }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: { name: emdex, key: AWS_SECRET_ACCESS_KEY }
            - { name: EMDEX_CORES, value: "2" } # as many as are requested below
          startupProbe:
            exec:
              command: [emdex, worker, --role, index, --probe]
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 120
          readinessProbe:
            exec:
              command: [emdex, worker, --role, index, --probe]
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: { cpu: "2", memory: 1Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: query-worker
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: emdex-query-worker }
  template:
    metadata:
      labels: { app: emdex-query-worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: query-worker
          image: emdex
          args: [worker, --role, query]
          envFrom:
            - configMapRef: { name: emdex }
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: emdex, key: REDIS_PASSWORD }
            - { name: EMDEX_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0" }
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: { name: emdex, key: AWS_ACCESS_KEY_ID }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: { name: emdex, key: AWS_SECRET_ACCESS_KEY }
            - { name: EMDEX_CORES, value: "2" } # as many as are requested below
          startupProbe:
            exec:
              command: [emdex, worker, --role, query, --probe]
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 120
          readinessProbe:
            exec:
              command: [emdex, worker, --role, query, --probe]
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: query-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: emdex-query-worker }
