apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: { app: emdex-gateway }
  ports:
    - { name: http, port: 8000 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: emdex-gateway }
  template:
    metadata:
      labels: { app: emdex-gateway }
    spec:
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gateway
          image: emdex
          args: [serve, --host, 0.0.0.0, --port, "8000"]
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
            - name: EMDEX_API_KEY
              valueFrom:
                secretKeyRef: { name: emdex, key: EMDEX_API_KEY }
            - name: EMDEX_SEARCH_KEYS
              valueFrom:
                secretKeyRef: { name: emdex, key: EMDEX_SEARCH_KEYS, optional: true }
          ports:
            - { name: http, containerPort: 8000 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            preStop: # until the Service has stopped sending new requests here
              exec:
                command: [sleep, "5"]
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 2Gi }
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
  name: gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: emdex-gateway }
