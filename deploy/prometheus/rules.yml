# An experiment's counters are saved with it, and move with it from worker to worker. Taking the
# maximum over workers first joins them into one series, so that a move hides no increase.
groups:
  - name: driftarm
    rules:
      - record: experiment:driftarm_alerts_total:max
        expr: max without (instance, pod) (driftarm_alerts_total)
      - record: experiment:driftarm_alert_verdicts_total:max
        expr: max without (instance, pod) (driftarm_alert_verdicts_total)

      - alert: DriftarmChangeConfirmed
        expr: sum by (experiment) (increase(experiment:driftarm_alert_verdicts_total:max{verdict="confirmed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Fresh trials confirm a change in {{ $labels.experiment }}"
      - alert: DriftarmAllArmsDown
        expr: sum by (experiment) (increase(experiment:driftarm_alerts_total:max{scope="all", direction="down"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "All arms of {{ $labels.experiment }} fell together; check the click feed"
      - alert: DriftarmGuardrailBreached
        expr: max without (instance, pod) (driftarm_guardrail_breached) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.arm }} of {{ $labels.experiment }} is worse on {{ $labels.metric }}"
      - alert: DriftarmArmImbalanced
        expr: max without (instance, pod) (driftarm_arm_imbalanced) > 0
        labels: {severity: warning}
        annotations:
          summary: "The exposures of {{ $labels.arm }} in {{ $labels.experiment }} do not fit its share"
      - alert: DriftarmManyAlertsRefuted
        expr: >
          sum by (experiment) (increase(experiment:driftarm_alert_verdicts_total:max{verdict="refuted"}[1d]))
          > 2.5 + max by (experiment) (driftarm_false_alarms_allowed_total)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.experiment }} has more false alarms than delta allows"
      - alert: DriftarmWorkerDown
        expr: up{job="driftarm"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: DriftarmWorkerStalled
        expr: time() - driftarm_last_progress_timestamp_seconds > 120
        labels: {severity: critical}
        annotations:
          summary: "Partition {{ $labels.partition }} has made no progress for two minutes"
      - alert: DriftarmWorkerLagging
        expr: driftarm_lag_records > 100000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Partition {{ $labels.partition }} is far behind"
      - alert: DriftarmExperimentFailed
        expr: max by (experiment) (driftarm_experiment_failed) > 0
        labels: {severity: critical}
        annotations:
          summary: "An error has stopped {{ $labels.experiment }}; see the log, and reset it"
      - alert: DriftarmRejects
        # Some rewards are always late, so those count only when they are many.
        expr: >
          sum by (reason) (increase(driftarm_rejects_total{reason!~"late|unmatched"}[10m])) > 0
          or sum by (reason) (rate(driftarm_rejects_total[10m])) > 0.1 * scalar(sum(rate(driftarm_events_total{type="reward"}[10m])))
        labels: {severity: warning}
        annotations:
          summary: "Events are rejected as {{ $labels.reason }}; see /v1/rejects"
