# Temporal with its UI, PostgreSQL, Redis and a Coppice worker. docs/service.md says how to start it.
name: coppice

services:
  worker:
    build: .
    # Every user of the machine can reach Temporal's port.
    command: [worker, --require-sealed]
    init: true
    restart: unless-stopped
    # Steps in flight get 20 s to finish, and their programs some more to end.
    stop_grace_period: 60s
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      COPPICE_DATABASE_URL: postgres://coppice@postgres:5432/coppice
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      COPPICE_REDIS_URL: redis://redis:6379
      COPPICE_ENCRYPTION_KEY: ${COPPICE_ENCRYPTION_KEY:?set it in .env, from openssl rand -base64 32}
      COPPICE_UI_URL: http://127.0.0.1:8233
      COPPICE_MONITOR_ADDRESS: 0.0.0.0:9464
      COPPICE_WEBHOOK_URL: ${COPPICE_WEBHOOK_URL:-}
      COPPICE_WEBHOOK_SECRET: ${COPPICE_WEBHOOK_SECRET:-}
      COPPICE_SLACK_URL: ${COPPICE_SLACK_URL:-}
      KUBECONFIG: /etc/coppice/kubeconfig
    volumes:
      # The worker reaches no cluster until you name the file.
      - ${COPPICE_KUBECONFIG:-/dev/null}:/etc/coppice/kubeconfig:ro
    ports:
      - 127.0.0.1:9464:9464
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      timeout: 5s
      start_period: 30s
    depends_on:
      temporal: { condition: service_healthy }
      postgres: { condition: service_healthy }
      # Runs go on without Redis.
      redis: { condition: service_started }

  # Temporal's single-process server. For production, point TEMPORAL_ADDRESS at a cluster or at Temporal Cloud.
  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    command:
      - server
      - start-dev
      - --ip=0.0.0.0
      - --db-filename=/home/temporal/temporal.db
      - --sqlite-pragma=journal_mode=WAL
      - --dynamic-config-value=system.forceSearchAttributesCacheRefreshOnRead=false
      - --search-attribute=CoppiceInstallation=Keyword
      - --search-attribute=CoppiceState=Keyword
      - --search-attribute=CoppiceLabels=KeywordList
      - --search-attribute=CoppiceReason=Text
      - --search-attribute=CoppiceSender=Keyword
    ports:
      - 127.0.0.1:7233:7233
      - 127.0.0.1:8233:8233
    volumes:
      - temporal:/home/temporal
    healthcheck:
      test: [CMD, temporal, operator, cluster, health, --address, "127.0.0.1:7233"]
      interval: 5s
      timeout: 5s
      start_period: 30s

  postgres:
    image: postgres:18.6
    restart: unless-stopped
    environment:
      POSTGRES_USER: coppice
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the image first starts a server on a socket only, to set the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, coppice]
      interval: 5s
      timeout: 5s
      start_period: 30s

  redis:
    image: redis:8.8.0
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      timeout: 5s

volumes:
  temporal:
  postgres:
  redis:
