# Two replicas on one PostgreSQL, at ports 8001 and 8002 of this machine. See docs/events.md.
x-matinee: &matinee
  build: .
  user: ${MATINEE_USER:?set it to "$(id -u):$(id -g)", since only its owner can read a model}
  environment:
    MATINEE_EVENTS: postgresql://matinee@database/matinee
    MATINEE_TOKEN: ${MATINEE_TOKEN:?set it to a long random text}
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
  volumes:
    - ${MATINEE_FOLDER:-./matinee-demo}:/models
    - kernels:/var/cache/matinee
  depends_on:
    database:
      condition: service_healthy

x-replica: &replica
  <<: *matinee
  command: [serve, "${MATINEE_MODEL:-movies.matinee}", --host, 0.0.0.0]
  restart: unless-stopped

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: matinee
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
    volumes:
      - events:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, matinee]
      interval: 2s
      retries: 30
    restart: unless-stopped

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8002:8000"]

  # For one command at a time, such as: docker compose run --rm matinee fit ...
  matinee:
    <<: *matinee
    profiles: [commands]

volumes:
  events:
  kernels:
