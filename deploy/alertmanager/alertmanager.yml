route:
  receiver: team
  # One message for each experiment, however many of its streams break at once.
  group_by: [alertname, deployment, namespace, job, experiment, severity]
  group_wait: 10s
  group_interval: 1m
receivers:
  # Add slack_configs, pagerduty_configs or webhook_configs here; docs/paging.md has an example.
  - name: team
