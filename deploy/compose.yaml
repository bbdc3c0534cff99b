# PostgreSQL, one node for the API and delivery, and two for rendering. docs/deployment.md says how to start it.
name: renderhook

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    # PostgreSQL is reached only over the network that these containers share.
    RENDERHOOK_DATABASE_URL: postgres://renderhook:${POSTGRES_PASSWORD:?put it in deploy/.env}@postgres/renderhook?sslmode=disable
    RENDERHOOK_FILES_URL: file:///var/lib/renderhook/files
    RENDERHOOK_PUBLIC_URL: ${RENDERHOOK_PUBLIC_URL:-http://127.0.0.1:8080}
    RENDERHOOK_MASTER_KEY: ${RENDERHOOK_MASTER_KEY:?put it in deploy/.env}
    # Passed on only while deploy/.env has it.
    RENDERHOOK_PREVIOUS_MASTER_KEY:
    RENDERHOOK_OPERATOR_KEY: ${RENDERHOOK_OPERATOR_KEY:?put it in deploy/.env}
    RENDERHOOK_PUBLISH_KEY: ${RENDERHOOK_PUBLISH_KEY:?put it in deploy/.env}
  volumes:
    - files:/var/lib/renderhook
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 60s
  read_only: true
  tmpfs:
    - /tmp
  cap_drop:
    - ALL

services:
  api:
    <<: *node
    command: [serve, "--roles=api,deliver"]
    ports:
      - 127.0.0.1:8080:8080
    security_opt:
      - no-new-privileges:true

  render:
    <<: *node
    command: [serve, --roles=render]
    deploy:
      replicas: 2
    security_opt:
      - no-new-privileges:true
      # Docker's own filter forbids the namespaces that Chromium's sandbox is made of.
      - seccomp=unconfined

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: renderhook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the temporary server of the first start listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=renderhook]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  files:
  postgres:
