# A scheduler, workers and an S3 server. No port is published.
#
#     export S3_SECRET=$(openssl rand -hex 16) TABLES=/folder/of/your/tables
#     docker compose -f deploy/compose.yaml up -d --scale worker=2
#     docker compose -f deploy/compose.yaml run --rm client run train.csv --target y --test test.csv \
#         --store s3://stacks/first --scheduler-file /keys/scheduler.json
#
# The client writes its submission in TABLES, as the user with id 1000.

name: stackdist

x-stackdist: &stackdist
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  volumes: ["keys:/keys"]
  environment:
    AWS_ENDPOINT_URL: http://s3:9000
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: stackdist
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a password for the S3 server}
    AWS_EC2_METADATA_DISABLED: "true"

services:
  s3:
    build: # MinIO no longer publishes an image.
      dockerfile_inline: |
        FROM mambaorg/micromamba:2
        USER root
        RUN micromamba install -y -n base -c conda-forge minio-server
    entrypoint: ["sh", "-c", "mkdir -p /data/stacks && exec /opt/conda/bin/minio server /data"]
    volumes: ["stacks:/data"]
    environment:
      MINIO_ROOT_USER: stackdist
      MINIO_ROOT_PASSWORD: ${S3_SECRET:?choose a password for the S3 server}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"

  scheduler:
    <<: *stackdist
    command: ["scheduler", "/keys/scheduler.json"]
    restart: unless-stopped

  worker:
    <<: *stackdist
    command: ["worker", "/keys/scheduler.json"]
    cpus: ${WORKER_CORES:-2}
    mem_limit: ${WORKER_MEMORY:-4g}
    depends_on: [scheduler, s3]
    restart: unless-stopped

  client:
    <<: *stackdist
    profiles: [client]
    working_dir: /tables
    volumes: ["keys:/keys", "${TABLES:-.}:/tables"]
    depends_on: [scheduler, s3]

volumes:
  keys:
  stacks:
