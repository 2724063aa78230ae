rule_files: [../../deploy/prometheus/rules.yml]
tests:
  - name: a page names the stream, its direction and its size, and outlasts a move and a restart
    interval: 1m
    input_series:
      - {series: 'driftarm_incident_open{job="j", namespace="n", instance="a", node="x", experiment="errors", incident="errors-1", arm="eu", scope="arm", kind="level", direction="up", severity="warning", summary="errors: eu rose from 0.01 to 0.1"}', values: '_x2 1x3 stale'}
      - {series: 'driftarm_incident_open{job="j", namespace="n", instance="b", node="y", experiment="errors", incident="errors-1", arm="eu", scope="arm", kind="level", direction="up", severity="warning", summary="errors: eu rose from 0.01 to 0.1"}', values: '_x5 1x3 stale _ 1x3 stale'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmIncident, exp_alerts: []}
      - eval_time: 5m
        alertname: DriftarmIncident
        exp_alerts: &eu
          - exp_labels: {job: j, namespace: n, experiment: errors, incident: errors-1, arm: eu, scope: arm, kind: level, direction: up, severity: warning, summary: "errors: eu rose from 0.01 to 0.1"}
            exp_annotations: {summary: "errors: eu rose from 0.01 to 0.1"}
      - {eval_time: 10m, alertname: DriftarmIncident, exp_alerts: *eu}
      - {eval_time: 18m, alertname: DriftarmIncident, exp_alerts: []}
  - name: only the deployment without --alertmanager pages through the rule, also as both restart
    interval: 1m
    input_series:
      - {series: 'driftarm_incident_open{job="j", namespace="n", instance="a", experiment="errors", incident="errors-1", arm="eu", scope="arm", kind="level", direction="up", severity="warning", summary="errors: eu rose from 0.01 to 0.1"}', values: '1x5 stale'}
      - {series: 'driftarm_incident_open{job="j", namespace="direct", instance="b", experiment="errors", incident="errors-1", arm="eu", scope="arm", kind="level", direction="up", severity="warning", summary="errors: eu rose from 0.01 to 0.1"}', values: '1x5 stale'}
      - {series: 'driftarm_alertmanager_up{job="j", namespace="direct", instance="b", alertmanager="x"}', values: '1x5 stale'}
    alert_rule_test:
      - {eval_time: 5m, alertname: DriftarmIncident, exp_alerts: *eu}
      - {eval_time: 7m, alertname: DriftarmIncident, exp_alerts: *eu}
  - name: a rise of all regions' errors is critical, and their recovery pages nobody
    interval: 1m
    input_series:
      - {series: 'up{job="driftarm"}', values: '1x30'}
      - {series: 'driftarm_incident_open{experiment="errors", incident="errors-1", scope="all", kind="level", direction="up", severity="critical", summary="errors: all streams rose"}', values: '_x5 1x9 stale'}
      - {series: 'driftarm_alerts_total{experiment="errors", scope="all", direction="down"}', values: '0x14 1x15'}
      - {series: 'driftarm_alert_verdicts_total{experiment="errors", verdict="confirmed"}', values: '0x4 1x9 2x15'}
    alert_rule_test:
      - eval_time: 10m
        alertname: DriftarmIncident
        exp_alerts:
          - exp_labels: {experiment: errors, incident: errors-1, scope: all, kind: level, direction: up, severity: critical, summary: "errors: all streams rose"}
            exp_annotations: {summary: "errors: all streams rose"}
    promql_expr_test:
      - {eval_time: 20m, expr: ALERTS, exp_samples: []}
  - name: a new experiment pushes an old one, with its counts, into the sum past the first 500
    interval: 1m
    input_series:
      - {series: 'up{job="driftarm"}', values: '1x30'}
      - {series: 'driftarm_alerts_total{experiment="", scope="all", direction="down"}', values: '0x10 7x10'}
      - {series: 'driftarm_alert_verdicts_total{experiment="", verdict="confirmed"}', values: '0x10 7x10'}
      - {series: 'driftarm_alert_verdicts_total{experiment="", verdict="refuted"}', values: '0x10 7x10'}
      - {series: 'driftarm_false_alarms_allowed_total{experiment=""}', values: '0.1x20'}
    promql_expr_test:
      - {eval_time: 15m, expr: ALERTS, exp_samples: []}
  - name: deployments do not hide or join each other's alerts
    interval: 1m
    input_series:
      - {series: 'driftarm_experiment_failed{job="j", namespace="prod", instance="a", experiment="e"}', values: '1x20'}
      - {series: 'driftarm_experiment_failed{job="j", namespace="test", instance="b", experiment="e"}', values: '0x20'}
      - {series: 'driftarm_rejects_total{job="j", namespace="prod", reason="late"}', values: '0+50x20'}
      - {series: 'driftarm_events_total{job="j", namespace="prod", type="reward"}', values: '0+100x20'}
      - {series: 'driftarm_events_total{job="j", namespace="test", type="reward"}', values: '0+100000x20'}
      - {series: 'driftarm_alert_verdicts_total{job="j", namespace="prod", experiment="e", verdict="refuted"}', values: '0x10 4x10'}
      - {series: 'driftarm_false_alarms_allowed_total{job="j", namespace="prod", experiment="e"}', values: '0.1x20'}
      - {series: 'driftarm_false_alarms_allowed_total{job="j", namespace="test", experiment="e"}', values: '100x20'}
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname, job, namespace) (ALERTS{alertname!="DriftarmNoWorkers"})
        exp_samples:
          - {labels: '{alertname="DriftarmExperimentFailed", job="j", namespace="prod"}', value: 1}
          - {labels: '{alertname="DriftarmManyAlertsRefuted", job="j", namespace="prod"}', value: 1}
          - {labels: '{alertname="DriftarmRejects", job="j", namespace="prod"}', value: 1}
  - name: all workers of one deployment vanish, while another's are replaced and a third's are down
    interval: 1m
    input_series:
      - {series: 'up{job="j", namespace="gone", instance="a"}', values: '1x5 stale'}
      - {series: 'driftarm_failures_total{job="j", namespace="gone", instance="a"}', values: '0x5 stale'}
      - {series: 'up{job="j", namespace="well", instance="b"}', values: '1x5 stale'}
      - {series: 'up{job="j", namespace="well", instance="c"}', values: '_x7 1x60'}
      - {series: 'driftarm_failures_total{job="j", namespace="well", instance="b"}', values: '0x5 stale'}
      - {series: 'up{job="j", namespace="down", instance="d"}', values: '1x5 0x60'}
      - {series: 'driftarm_failures_total{job="j", namespace="down", instance="d"}', values: '0x5 stale'}
      - {series: 'up{job="unrelated", instance="e"}', values: '0x60'}
    alert_rule_test:
      - {eval_time: 5m, alertname: DriftarmNoWorkers, exp_alerts: []}
      - eval_time: 8m
        alertname: DriftarmNoWorkers
        exp_alerts: &gone
          - exp_labels: {severity: critical, job: j, namespace: gone}
            exp_annotations: {summary: "Prometheus finds no driftarm worker, so nothing is being watched"}
      - {eval_time: 60m, alertname: DriftarmNoWorkers, exp_alerts: *gone}
      - eval_time: 10m
        alertname: DriftarmWorkerDown
        exp_alerts:
          - exp_labels: {severity: critical, job: j, namespace: down, instance: d}
            exp_annotations: {summary: "d does not answer"}
  - name: no worker was ever found
    interval: 1m
    alert_rule_test:
      - eval_time: 5m
        alertname: DriftarmNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Prometheus finds no driftarm worker, so nothing is being watched"}
  - name: one worker reaches no Alertmanager, and another reaches one of two
    interval: 1m
    input_series:
      - {series: 'driftarm_alertmanager_up{instance="a", alertmanager="x"}', values: '0x20'}
      - {series: 'driftarm_alertmanager_up{instance="a", alertmanager="y"}', values: '0x20'}
      - {series: 'driftarm_alertmanager_up{instance="b", alertmanager="x"}', values: '0x20'}
      - {series: 'driftarm_alertmanager_up{instance="b", alertmanager="y"}', values: '1x20'}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftarmCannotPage, exp_alerts: []}
      - eval_time: 20m
        alertname: DriftarmCannotPage
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a reaches no Alertmanager, so its incidents page nobody; see its log"}
      - eval_time: 20m
        alertname: DriftarmAlertmanagerUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, alertmanager: x}
            exp_annotations: {summary: "b does not reach x, but pages through another"}
  - name: incidents without a series page nobody, unless the worker sends them itself
    interval: 1m
    input_series:
      - {series: 'driftarm_open_incidents{job="rules", instance="a"}', values: '1 31'}
      - {series: 'driftarm_waiting_incidents{job="rules", instance="a"}', values: '0 5'}
      - {series: 'driftarm_incident_open{job="rules", instance="a", incident="e-1"}', values: '1 1'}
      - {series: 'driftarm_open_incidents{job="direct", instance="b"}', values: '31 31'}
      - {series: 'driftarm_waiting_incidents{job="direct", instance="b"}', values: '0 5'}
      - {series: 'driftarm_incident_open{job="direct", instance="b", incident="e-1"}', values: '1 1'}
      - {series: 'driftarm_alertmanager_up{job="direct", instance="b", alertmanager="x"}', values: '1 1'}
    alert_rule_test:
      - {eval_time: 0m, alertname: DriftarmTooManyIncidents, exp_alerts: []}
      - eval_time: 1m
        alertname: DriftarmTooManyIncidents
        exp_alerts:
          - exp_labels: {severity: warning, job: rules}
            exp_annotations: {summary: "30 open incidents are past the limits, and page nobody"}
          - exp_labels: {severity: warning, job: direct}
            exp_annotations: {summary: "5 open incidents are past the limits, and page nobody"}
  - name: 60 late rewards in an hour, as the partition moves away and back
    interval: 1m
    input_series:
      - {series: 'driftarm_late_rewards_total{experiment="e", instance="a"}', values: '0+1x19 stale _x38 59+1x20'}
      - {series: 'driftarm_late_rewards_total{experiment="e", instance="b"}', values: '_x20 20+1x38 stale'}
    promql_expr_test:
      - eval_time: 70m
        expr: sum by (experiment) (increase(driftarm_late_rewards_total[1h])) > bool 95
        exp_samples: [{labels: '{experiment="e"}', value: 1}]
      - eval_time: 70m
        expr: round(increase(experiment:driftarm_late_rewards_total:max[1h]))
        exp_samples: [{labels: '{experiment="e"}', value: 60}]
  - name: for one scrape only a worker with a stale count answers
    interval: 1m
    input_series:
      - {series: 'driftarm_arm_trials_total{experiment="e", arm="x", instance="stale"}', values: '1000x20'}
      - {series: 'driftarm_arm_trials_total{experiment="e", arm="x", instance="owner"}', values: '1000+1x9 stale 1011+1x9'}
    promql_expr_test:
      - eval_time: 20m
        expr: round(increase(arm:driftarm_arm_trials_total:max[15m]))
        exp_samples: [{labels: '{experiment="e", arm="x"}', value: 15}]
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
