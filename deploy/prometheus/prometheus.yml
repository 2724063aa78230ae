global:
  scrape_interval: 10s
  evaluation_interval: 10s
rule_files: [rules.yml]
scrape_configs:
  - job_name: driftarm
    static_configs:
      - targets: ["worker-1:8000", "worker-2:8000"]
