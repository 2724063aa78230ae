apiVersion: 1
providers:
  - {name: driftarm, type: file, options: {path: /etc/grafana/provisioning/dashboards}}
