# Needs KEDA. The list holds a message for each batch that waits, up to 256.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: index-worker
spec:
  scaleTargetRef:
    name: index-worker
  minReplicaCount: 1 # not 0: index workers also take up the batches of a worker that died
  maxReplicaCount: 16
  triggers:
    - type: redis
      metadata:
        address: redis.emdex.svc:6379
        passwordFromEnv: REDIS_PASSWORD
        listName: emdex:index
        listLength: "8"
