global:
  scrape_interval: 10s
  evaluation_interval: 10s
rule_files: [rules.yml]
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
scrape_configs:
  - job_name: driftarm
    authorization:
      credentials_file: /run/secrets/driftarm-token
    static_configs:
      - targets: ["worker-1:8000", "worker-2:8000"]
