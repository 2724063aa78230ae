# The labels `cluster`, `namespace` and `job` tell deployments apart, so every rule keeps them.
groups:
  - name: driftarm
    rules:
      # An experiment's counters move with it from worker to worker. Each worker's series then has
      # gaps, across which `rate` would count the other workers' share again. These rules join them
      # into one series. Looking back keeps that from dipping while only a stale worker answers.
      - record: experiment:driftarm_alerts_total:max
        expr: max by (cluster, namespace, job, experiment, scope, direction) (max_over_time(driftarm_alerts_total{experiment!=""}[2m]))
      - record: experiment:driftarm_alert_verdicts_total:max
        expr: max by (cluster, namespace, job, experiment, verdict) (max_over_time(driftarm_alert_verdicts_total{experiment!=""}[2m]))
      - record: experiment:driftarm_late_rewards_total:max
        expr: max by (cluster, namespace, job, experiment) (max_over_time(driftarm_late_rewards_total{experiment!=""}[2m]))
      - record: arm:driftarm_arm_trials_total:max
        expr: max by (cluster, namespace, job, experiment, arm) (max_over_time(driftarm_arm_trials_total[2m]))

      # The deployments that have answered within a day. Every worker has this counter.
      - record: job:driftarm_seen:1d
        expr: group by (cluster, namespace, job) (last_over_time(driftarm_failures_total[1d]))

      # Looking back carries an incident over a restart or a move. A deployment that runs with
      # --alertmanager sends this alert itself.
      - alert: DriftarmIncident
        expr: >
          max by (cluster, namespace, job, experiment, incident, arm, scope, kind, direction, metric, severity, summary)
            (max_over_time(driftarm_incident_open[3m]))
          unless on (cluster, namespace, job) max_over_time(driftarm_alertmanager_up[3m])
        annotations:
          summary: "{{ $labels.summary }}"
      - alert: DriftarmTooManyIncidents
        expr: >
          sum by (cluster, namespace, job) (
            (driftarm_waiting_incidents and on (cluster, namespace, job, instance) driftarm_alertmanager_up)
            or driftarm_open_incidents - on (cluster, namespace, job, instance)
              count by (cluster, namespace, job, instance) (driftarm_incident_open)
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} open incidents are past the limits, and page nobody"
      - alert: DriftarmCannotPage
        expr: max by (cluster, namespace, job, instance) (driftarm_alertmanager_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reaches no Alertmanager, so its incidents page nobody; see its log"
      - alert: DriftarmAlertmanagerUnreachable
        expr: driftarm_alertmanager_up == 0 and on (cluster, namespace, job, instance) driftarm_alertmanager_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not reach {{ $labels.alertmanager }}, but pages through another"
      - alert: DriftarmManyAlertsRefuted
        expr: >
          sum by (cluster, namespace, job, experiment) (increase(experiment:driftarm_alert_verdicts_total:max{verdict="refuted"}[1d]))
          > 2.5 + max by (cluster, namespace, job, experiment) (max_over_time(driftarm_false_alarms_allowed_total[2m]))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.experiment }} has more false alarms than delta allows"
      - alert: DriftarmWorkerDown
        expr: up{job="driftarm"} == 0 or (up == 0 and on (cluster, namespace, job) job:driftarm_seen:1d)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      # Service discovery drops a worker that is gone, and its `up` with it.
      - alert: DriftarmNoWorkers
        expr: >
          (job:driftarm_seen:1d unless on (cluster, namespace, job) up)
          or (absent(job:driftarm_seen:1d) unless on () up{job="driftarm"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus finds no driftarm worker, so nothing is being watched"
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
        expr: max by (cluster, namespace, job, experiment) (max_over_time(driftarm_experiment_failed{experiment!=""}[3m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "An error has stopped {{ $labels.experiment }}; see the log, and reset it"
      - alert: DriftarmRejects
        # Some rewards are always late, so those count only when they are many.
        expr: >
          sum by (cluster, namespace, job, reason) (increase(driftarm_rejects_total{reason!~"late|unmatched"}[10m])) > 0
          or sum by (cluster, namespace, job, reason) (rate(driftarm_rejects_total[10m]))
            > on (cluster, namespace, job) group_left ()
            0.1 * sum by (cluster, namespace, job) (rate(driftarm_events_total{type=~"reward|sample"}[10m]))
        labels: {severity: warning}
        annotations:
          summary: "Events are rejected as {{ $labels.reason }}; see /v1/rejects"
