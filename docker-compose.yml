# Postgres has no network and so no password: the others reach it by a socket in a shared volume.

x-stumpwork: &stumpwork
  build: .
  init: true
  restart: unless-stopped
  environment:
    STUMPWORK_DATABASE_URL: postgresql://stumpwork@/stumpwork?host=/run/postgresql
  volumes:
    - datasets:/data
    - postgres-socket:/run/postgresql
  depends_on:
    postgres:
      condition: service_healthy

services:
  api:
    <<: *stumpwork
    command: ["stumpwork", "serve", "--workers", "0"]
    ports:
      - "127.0.0.1:8000:8000"

  worker:
    <<: *stumpwork
    command: ["stumpwork", "worker"]
    healthcheck:
      disable: true

  postgres:
    image: postgres:17
    restart: unless-stopped
    network_mode: none
    environment:
      POSTGRES_USER: stumpwork
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - postgres:/var/lib/postgresql/data
      - postgres-socket:/var/run/postgresql
    healthcheck:
      # Over TCP, since the server that sets up a new database answers on the socket alone.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "stumpwork"]
      interval: 2s
      retries: 30

volumes:
  datasets:
  postgres:
  postgres-socket:
