# A cluster on one machine. docs/deployment.md says how to make the .env file that it needs.
name: emdex

x-settings: &settings
  EMDEX_REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/deployment.md}@redis:6379/0
  EMDEX_S3_ENDPOINT: http://s3:9000
  EMDEX_INDEX_URL: s3://emdex-index
  EMDEX_CACHE_FOLDER: /data/cache # on a disk, which /tmp is not
  EMDEX_SOURCES: ${EMDEX_SOURCES:-s3://pictures}
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?see docs/deployment.md}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?see docs/deployment.md}

x-emdex: &emdex
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment: *settings
  depends_on:
    redis: { condition: service_healthy }
    s3: { condition: service_healthy }
  restart: unless-stopped
  init: true
  stop_grace_period: 60s
  read_only: true
  tmpfs: [/tmp]
  volumes: ["cache:/data"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  redis:
    image: redis:8
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?see docs/deployment.md}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - ${REDIS_MAXMEMORY:-2gb}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/deployment.md}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      start_period: 5m
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1 # its master, volume server and filer ask for no key
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=9000
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?see docs/deployment.md}
      AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?see docs/deployment.md}
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9000/healthz"]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  gateway:
    <<: *emdex
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      EMDEX_API_KEY: ${EMDEX_API_KEY:?see docs/deployment.md}
      EMDEX_SEARCH_KEYS: ${EMDEX_SEARCH_KEYS:-}
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s
      start_period: 5m

  index-worker:
    <<: *emdex
    command: [worker, --role, index]
    healthcheck:
      test: [CMD, emdex, worker, --role, index, --probe]
      interval: 30s
      start_period: 5m

  query-worker:
    <<: *emdex
    command: [worker, --role, query]
    healthcheck:
      test: [CMD, emdex, worker, --role, query, --probe]
      interval: 30s
      start_period: 5m

  scheduler:
    <<: *emdex
    command: [scheduler]

volumes:
  cache:
  redis:
  s3:
