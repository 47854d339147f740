rule_files: [../../alerts/stallscope.rules.yml, ../../alerts/watchdog.rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'stallscope_agent_connected{instance="n1"}', values: 1 0x10}
      - {series: 'stallscope_agent_lost_batches_total{instance="n1", reason="dropped"}', values: 0x5 3x5}
      - {series: 'stallscope_agent_source_status{instance="n1", source="tcp", status="failing"}', values: 0 1x10}
      - {series: 'stallscope_agent_source_status{instance="n1", source="nvidia", status="absent"}', values: 1x10}
      - {series: 'stallscope_correlator_failures_total{stage="flush"}', values: 0+12x10}
      - {series: 'stallscope_correlator_failures_total{stage="analysis"}', values: 0 1x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: StallscopeAgentCannotDeliver}
      - {eval_time: 5m, alertname: StallscopeAgentLosesBatches}
      - {eval_time: 5m, alertname: StallscopeSourceFailing}
      - {eval_time: 5m, alertname: StallscopeCorrelatorFailing}
      - eval_time: 6m
        alertname: StallscopeAgentCannotDeliver
        exp_alerts:
          - exp_labels: {instance: n1, severity: warning}
            exp_annotations:
              summary: n1 cannot deliver to the correlator
              description: Rows wait in its spool until that is full. The agent's log gives the reason.
              runbook: alerts/runbooks/StallscopeAgentCannotDeliver.md
      - eval_time: 6m
        alertname: StallscopeAgentLosesBatches
        exp_alerts:
          - exp_labels: {instance: n1, reason: dropped, severity: warning}
            exp_annotations:
              summary: n1 has dropped batches
              description: Their time is booked as unmeasured. Check the agent's log, its disk and spool_limit_mib.
              runbook: alerts/runbooks/StallscopeAgentLosesBatches.md
      - eval_time: 6m
        alertname: StallscopeSourceFailing
        exp_alerts:
          - exp_labels: {instance: n1, source: tcp, status: failing, severity: warning}
            exp_annotations:
              summary: Source tcp fails on n1
              description: Causes in its layer cannot be named. The source_health view gives the reason.
              runbook: alerts/runbooks/StallscopeSourceFailing.md
      - eval_time: 6m
        alertname: StallscopeCorrelatorFailing
        exp_alerts:
          - exp_labels: {stage: flush, severity: critical}
            exp_annotations:
              summary: The correlator's flush keeps failing
              description: Results may be out of date. Check the correlator's log and the free space in its data directory.
              runbook: alerts/runbooks/StallscopeCorrelatorFailing.md
  - interval: 1m
    input_series:
      - {series: 'up{instance="c", job="stallscope-correlator"}', values: 1x4 0x9}
      - {series: 'stallscope_incidents_updated_timestamp_seconds{instance="c"}', values: 0+60x4 stale}
    alert_rule_test:
      - {eval_time: 6m, alertname: StallscopeCorrelatorDown}
      - eval_time: 7m
        alertname: StallscopeCorrelatorDown
        exp_alerts:
          - exp_labels: {instance: c, job: stallscope-correlator, severity: critical}
            exp_annotations:
              summary: The correlator is down, and no incident is being raised
              description: Agents keep their rows until it is back. Check its service, its log and its disk.
              runbook: alerts/runbooks/StallscopeCorrelatorDown.md
      - {eval_time: 7m, alertname: StallscopeWatchdog}
      - eval_time: 4m
        alertname: StallscopeWatchdog
        exp_alerts:
          - exp_labels: {instance: c, severity: none}
            exp_annotations:
              summary: c is raising incidents
              description: This fires while all is well. Route it to a service that pages when it stops.
              runbook: alerts/runbooks/StallscopeWatchdog.md
  - interval: 1m
    input_series:
      - {series: 'up{instance="c", job="stallscope-correlator"}', values: 1x20}
      - {series: 'stallscope_incidents_updated_timestamp_seconds{instance="c"}', values: 0+60x4 240x15}
    alert_rule_test:
      - {eval_time: 7m, alertname: StallscopeIncidentsStale}
      - eval_time: 9m
        alertname: StallscopeIncidentsStale
        exp_alerts:
          - exp_labels: {instance: c, severity: critical}
            exp_annotations:
              summary: c runs, but has stopped raising incidents
              description: Its log gives the error. If it gives none, a cycle is stuck or the machine is overloaded.
              runbook: alerts/runbooks/StallscopeIncidentsStale.md
  - interval: 1m
    input_series:
      - {series: 'stallscope_correlator_analysed_timestamp_seconds{instance="c"}', values: 0x10}
      - {series: 'stallscope_correlator_reporting_nodes{instance="c"}', values: 4x10}
      - {series: 'stallscope_alerts_destination_up{destination="slack-1"}', values: 1 0x10}
      - {series: 'stallscope_alerts_waiting{destination="slack-1"}', values: 0 2x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: StallscopeAnalysisBehind}
      - eval_time: 7m
        alertname: StallscopeAnalysisBehind
        exp_alerts:
          - exp_labels: {instance: c, severity: warning}
            exp_annotations:
              summary: Analysis is 7m 0s behind
              description: Alerts come that much later. Check the correlator's CPU and disk, and whether agents send a backlog.
              runbook: alerts/runbooks/StallscopeAnalysisBehind.md
      - {eval_time: 5m, alertname: StallscopeAlertsUndelivered}
      - eval_time: 6m
        alertname: StallscopeAlertsUndelivered
        exp_alerts:
          - exp_labels: {destination: slack-1, severity: critical}
            exp_annotations:
              summary: Alerts do not reach slack-1
              description: They wait, and are tried again. The correlator's log gives the reason, and `stallscope incidents` what is open.
              runbook: alerts/runbooks/StallscopeAlertsUndelivered.md
  - interval: 1m
    input_series:
      - {series: 'stallscope_ledger_gpus{instance="c", state="working"}', values: 90x70}
      - {series: 'stallscope_ledger_gpus{instance="c", state="storage"}', values: 10x70}
      - {series: 'stallscope_ledger_gpus{instance="c", state="unmeasured"}', values: 100x70}
    alert_rule_test:
      - {eval_time: 59m, alertname: StallscopeMuchTimeLost}
      - eval_time: 60m
        alertname: StallscopeMuchTimeLost
        exp_alerts:
          - exp_labels: {instance: c, severity: warning}
            exp_annotations:
              summary: The infrastructure costs 10% of measured GPU time
              description: Many stalls that are each too small for an incident can add up to this. Group the stalls view by part.
              runbook: alerts/runbooks/StallscopeMuchTimeLost.md
      - {eval_time: 59m, alertname: StallscopeMuchUnmeasured}
      - eval_time: 60m
        alertname: StallscopeMuchUnmeasured
        exp_alerts:
          - exp_labels: {instance: c, severity: warning}
            exp_annotations:
              summary: 50% of allocated GPU time is not measured
              description: No stall can be seen there. The nodes view shows which have no agent.
              runbook: alerts/runbooks/StallscopeMuchUnmeasured.md
  - interval: 1m
    input_series:
      - {series: 'stallscope_incidents_open{owner="fabric", severity="critical"}', values: 1x1441}
    alert_rule_test:
      - {eval_time: 1439m, alertname: StallscopeIncidentForgotten}
      - eval_time: 1440m
        alertname: StallscopeIncidentForgotten
        exp_alerts:
          - exp_labels: {owner: fabric, severity: warning}
            exp_annotations:
              summary: fabric has had a critical incident open for a day
              description: Repair it, or close it with `stallscope incidents ID --close` if its part is gone for good.
              runbook: alerts/runbooks/StallscopeIncidentForgotten.md
  - interval: 1m
    input_series:
      - {series: 'stallscope_correlator_damaged_files{instance="a"}', values: 3x5 4x70}
      - {series: 'stallscope_correlator_damaged_log_bytes_total{instance="b"}', values: 0x5 90x70}
    alert_rule_test:
      - {eval_time: 5m, alertname: StallscopeDataDamaged}
      - eval_time: 6m
        alertname: StallscopeDataDamaged
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a has set damaged files aside
              description: &damaged Everything else goes on. The damaged_files view and the correlator's log say what was lost. Check the disk.
              runbook: alerts/runbooks/StallscopeDataDamaged.md
          - exp_labels: {instance: b, severity: warning}
            exp_annotations:
              summary: b has set damaged files aside
              description: *damaged
              runbook: alerts/runbooks/StallscopeDataDamaged.md
      - {eval_time: 70m, alertname: StallscopeDataDamaged}
  - interval: 1m
    input_series:
      - {series: 'stallscope_correlator_bucket_published_timestamp_seconds{instance="stops"}', values: 0+60x5 300x15}
      - {series: 'stallscope_correlator_bucket_published_timestamp_seconds{instance="works"}', values: 0+60x20}
      - {series: 'stallscope_correlator_refused_nodes{instance="a"}', values: 0 2x10}
    alert_rule_test:
      - {eval_time: 13m, alertname: StallscopeBucketBehind}
      - eval_time: 16m
        alertname: StallscopeBucketBehind
        exp_alerts:
          - exp_labels: {instance: stops, severity: warning}
            exp_annotations:
              summary: stops has stopped publishing to its bucket
              description: New data is only on its disk, which grows. The correlator's log gives the reason.
              runbook: alerts/runbooks/StallscopeBucketBehind.md
      - {eval_time: 5m, alertname: StallscopeNodesRefused}
      - eval_time: 6m
        alertname: StallscopeNodesRefused
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a refuses the batches of 2 node(s)
              description: Their rows wait in their spools. `stallscope doctor` names them, and says how to allow them.
              runbook: alerts/runbooks/StallscopeNodesRefused.md
