# docs/deployment.md says how to make the Secret `emdex` that these need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: emdex
resources:
  - redis.yaml
  - gateway.yaml
  - workers.yaml
  - scheduler.yaml
  - autoscaling.yaml
images:
  - name: emdex
    newName: registry.example.com/emdex
    newTag: 0.1.0
configMapGenerator:
  - name: emdex
    literals:
      - EMDEX_S3_ENDPOINT=https://s3.example.com
      - EMDEX_INDEX_URL=s3://emdex-index
      - EMDEX_SOURCES=s3://pictures
