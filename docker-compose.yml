# Postgres has no network and so no password: the others reach it by a socket in a shared volume.

x-stumpwork: &stumpwork
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment: &environment
    STUMPWORK_DATABASE_URL: postgresql://stumpwork@/stumpwork?host=/run/postgresql
  volumes:
    - datasets:/data
    - postgres-socket:/run/postgresql
  depends_on:
    postgres:
      condition: service_healthy

# Whoever reaches Dask can run code on it, so it has a network of its own and no published port.
x-dask: &dask
  build: .
  init: true
  restart: unless-stopped
  profiles: [dask]
  networks: [dask]
  healthcheck:
    disable: true

services:
  api:
    <<: *stumpwork
    command: ["stumpwork", "serve", "--workers", "0"]
    environment:
      <<: *environment
      STUMPWORK_API_KEY: ${STUMPWORK_API_KEY:?set STUMPWORK_API_KEY to a long random key}
    ports:
      - "127.0.0.1:8000:8000"

  worker:
    <<: *stumpwork
    command: ["stumpwork", "worker"]
    environment:
      <<: *environment
      STUMPWORK_DASK_SCHEDULER: ${STUMPWORK_DASK_SCHEDULER:-}
    networks: [dask]
    healthcheck:
      disable: true

  dask-scheduler:
    <<: *dask
    command: ["dask", "scheduler", "--no-dashboard"]

  dask-worker:
    <<: *dask
    # Each holds the whole table, and by default Dask kills a worker at one core's share of memory.
    command: dask worker tcp://dask-scheduler:8786 --nthreads 1 --memory-limit 0 --no-dashboard
    oom_score_adj: 1000  # when memory runs out, Linux is to kill these and not the database
    deploy:
      replicas: 2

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

networks:
  dask:
    internal: true

volumes:
  datasets:
  postgres:
  postgres-socket:
