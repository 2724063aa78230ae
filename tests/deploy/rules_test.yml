rule_files: [../../deploy/prometheus/rules.yml]
tests:
  # The experiment moves to another worker just as its change is confirmed.
  - interval: 1m
    input_series:
      - {series: 'driftarm_alert_verdicts_total{experiment="e", verdict="confirmed", instance="a"}', values: '4x10 stale'}
      - {series: 'driftarm_alert_verdicts_total{experiment="e", verdict="confirmed", instance="b"}', values: '_x11 5x10'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmChangeConfirmed, exp_alerts: []}
      - eval_time: 20m
        alertname: DriftarmChangeConfirmed
        exp_alerts:
          - exp_labels: {severity: warning, experiment: e}
            exp_annotations: {summary: "Fresh trials confirm a change in e"}
  - interval: 1m
    input_series:
      - {series: 'driftarm_alerts_total{experiment="e", scope="all", direction="down"}', values: '0x10 1x10'}
      - {series: 'driftarm_alerts_total{experiment="f", scope="arm", direction="down"}', values: '0x10 1x10'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmAllArmsDown, exp_alerts: []}
      - eval_time: 20m
        alertname: DriftarmAllArmsDown
        exp_alerts:
          - exp_labels: {severity: critical, experiment: e}
            exp_annotations: {summary: "All arms of e fell together; check the click feed"}
  - interval: 1m
    input_series:
      - {series: 'driftarm_alert_verdicts_total{experiment="e", verdict="refuted", instance="a"}', values: '0x5 1x5 4x10'}
      - {series: 'driftarm_false_alarms_allowed_total{experiment="e"}', values: '0.1x20'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmManyAlertsRefuted, exp_alerts: []}
      - eval_time: 20m
        alertname: DriftarmManyAlertsRefuted
        exp_alerts:
          - exp_labels: {severity: warning, experiment: e}
            exp_annotations: {summary: "e has more false alarms than delta allows"}
  - interval: 1m
    input_series:
      - {series: 'up{job="driftarm", instance="a"}', values: '1x10 0x10'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmWorkerDown, exp_alerts: []}
      - eval_time: 20m
        alertname: DriftarmWorkerDown
        exp_alerts:
          - exp_labels: {severity: critical, job: driftarm, instance: a}
            exp_annotations: {summary: "a does not answer"}
  - interval: 1m
    input_series:
      - {series: 'driftarm_last_progress_timestamp_seconds{partition="3"}', values: '0+60x10 600x10'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmWorkerStalled, exp_alerts: []}
      - eval_time: 20m
        alertname: DriftarmWorkerStalled
        exp_alerts:
          - exp_labels: {severity: critical, partition: "3"}
            exp_annotations: {summary: "Partition 3 has made no progress for two minutes"}
  - interval: 1m
    input_series:
      - {series: 'driftarm_lag_records{partition="3"}', values: '0+50000x20'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmWorkerLagging, exp_alerts: []}
      - eval_time: 20m
        alertname: DriftarmWorkerLagging
        exp_alerts:
          - exp_labels: {severity: warning, partition: "3"}
            exp_annotations: {summary: "Partition 3 is far behind"}
  - interval: 1m
    input_series:
      - {series: 'driftarm_rejects_total{reason="unknown_arm"}', values: '0x15 1x5'}
      - {series: 'driftarm_rejects_total{reason="late"}', values: '0+1x20'}
      - {series: 'driftarm_events_total{type="reward"}', values: '0+100x20'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmRejects, exp_alerts: []}
      - eval_time: 20m
        alertname: DriftarmRejects
        exp_alerts:
          - exp_labels: {severity: warning, reason: unknown_arm}
            exp_annotations: {summary: "Events are rejected as unknown_arm; see /v1/rejects"}
  - interval: 1m
    input_series:
      - {series: 'driftarm_experiment_failed{experiment="ads"}', values: '0x15 1x5'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmExperimentFailed, exp_alerts: []}
      - eval_time: 20m
        alertname: DriftarmExperimentFailed
        exp_alerts:
          - exp_labels: {severity: critical, experiment: ads}
            exp_annotations: {summary: "An error has stopped ads; see the log, and reset it"}
  - interval: 1m
    input_series:
      - {series: 'driftarm_guardrail_breached{experiment="e", arm="b", metric="errors", instance="a"}', values: '0x5 1x5'}
      - {series: 'driftarm_arm_imbalanced{experiment="e", arm="b", instance="a"}', values: '0x5 1x5'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmGuardrailBreached, exp_alerts: []}
      - {eval_time: 1m, alertname: DriftarmArmImbalanced, exp_alerts: []}
      - eval_time: 8m
        alertname: DriftarmGuardrailBreached
        exp_alerts:
          - exp_labels: {severity: critical, experiment: e, arm: b, metric: errors}
            exp_annotations: {summary: "b of e is worse on errors"}
      - eval_time: 8m
        alertname: DriftarmArmImbalanced
        exp_alerts:
          - exp_labels: {severity: warning, experiment: e, arm: b}
            exp_annotations: {summary: "The exposures of b in e do not fit its share"}
