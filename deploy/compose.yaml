# A trial stack: docker compose -f deploy/compose.yaml up --build
# Grafana is then at localhost:3000, Alertmanager at localhost:9093, and the console at
# localhost:8000 (password: the token).
name: driftarm

x-driftarm: &driftarm
  build: ..
  restart: on-failure
  environment:
    DRIFTARM_KAFKA: kafka:9092
    DRIFTARM_ALERTMANAGER: http://alertmanager:9093
    DRIFTARM_EXTERNAL_URL: http://localhost:8000
    DRIFTARM_CONFIG: /etc/driftarm/experiments.toml
    DRIFTARM_TOKEN: ${DRIFTARM_TOKEN:?set DRIFTARM_TOKEN to a secret of your own}
  volumes: [./experiments.toml:/etc/driftarm/experiments.toml:ro]

x-worker: &worker
  <<: *driftarm
  depends_on:
    kafka: {condition: service_healthy}
  stop_grace_period: 20s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
    interval: 5s
    start_period: 2m

services:
  kafka:
    image: apache/kafka:4.1.2
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      timeout: 30s
      start_period: 2m
  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8000:8000"]
  worker-2: *worker
  traffic:
    <<: *driftarm
    command: [demo, --keep, --url, "http://worker-1:8000"]
    depends_on:
      worker-1: {condition: service_healthy}
  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: [./prometheus:/etc/prometheus:ro]
    secrets: [driftarm-token]
    ports: ["127.0.0.1:9090:9090"]
  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes: [./alertmanager:/etc/alertmanager:ro]
    ports: ["127.0.0.1:9093:9093"]
  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/driftarm.json
    volumes: [./grafana:/etc/grafana/provisioning:ro]
    ports: ["127.0.0.1:3000:3000"]

secrets:
  driftarm-token: {environment: DRIFTARM_TOKEN}
