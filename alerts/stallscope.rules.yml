# Prometheus rules for stallscope's own health, and for the ledger. Each description says what to do.
groups:
  - name: stallscope
    rules:
      - alert: StallscopeAgentCannotDeliver
        expr: stallscope_agent_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot deliver to the correlator"
          description: Rows wait in its spool until that is full. The agent's log gives the reason.
          runbook: alerts/runbooks/StallscopeAgentCannotDeliver.md
      - alert: StallscopeAgentLosesBatches
        expr: increase(stallscope_agent_lost_batches_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $labels.reason }} batches"
          description: Their time is booked as unmeasured. Check the agent's log, its disk and spool_limit_mib.
          runbook: alerts/runbooks/StallscopeAgentLosesBatches.md
      - alert: StallscopeSourceFailing
        expr: stallscope_agent_source_status{status="failing"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} fails on {{ $labels.instance }}"
          description: Causes in its layer cannot be named. The source_health view gives the reason.
          runbook: alerts/runbooks/StallscopeSourceFailing.md
      - alert: StallscopeCorrelatorFailing
        expr: increase(stallscope_correlator_failures_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The correlator's {{ $labels.stage }} keeps failing"
          description: Results may be out of date. Check the correlator's log and the free space in its data directory.
          runbook: alerts/runbooks/StallscopeCorrelatorFailing.md
      - alert: StallscopeDataDamaged
        expr: >
          delta(stallscope_correlator_damaged_files[1h]) > 0
          or increase(stallscope_correlator_damaged_log_bytes_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has set damaged files aside"
          description: Everything else goes on. The damaged_files view and the correlator's log say what was lost. Check the disk.
          runbook: alerts/runbooks/StallscopeDataDamaged.md
      - alert: StallscopeBucketBehind
        expr: changes(stallscope_correlator_bucket_published_timestamp_seconds[5m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has stopped publishing to its bucket"
          description: New data is only on its disk, which grows. The correlator's log gives the reason.
          runbook: alerts/runbooks/StallscopeBucketBehind.md
      - alert: StallscopeNodesRefused
        expr: stallscope_correlator_refused_nodes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses the batches of {{ $value }} node(s)"
          description: Their rows wait in their spools. `stallscope doctor` names them, and says how to allow them.
          runbook: alerts/runbooks/StallscopeNodesRefused.md
      - alert: StallscopeAnalysisBehind
        expr: time() - stallscope_correlator_analysed_timestamp_seconds > 60 and stallscope_correlator_reporting_nodes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Analysis is {{ $value | humanizeDuration }} behind"
          description: Alerts come that much later. Check the correlator's CPU and disk, and whether agents send a backlog.
          runbook: alerts/runbooks/StallscopeAnalysisBehind.md
      - alert: StallscopeAlertsUndelivered
        expr: stallscope_alerts_destination_up == 0 or stallscope_alerts_waiting > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Alerts do not reach {{ $labels.destination }}"
          description: They wait, and are tried again. The correlator's log gives the reason, and `stallscope incidents` what is open.
          runbook: alerts/runbooks/StallscopeAlertsUndelivered.md
      - alert: StallscopeIncidentForgotten
        expr: stallscope_incidents_open{severity="critical"} > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.owner }} has had a critical incident open for a day"
          description: Repair it, or close it with `stallscope incidents ID --close` if its part is gone for good.
          runbook: alerts/runbooks/StallscopeIncidentForgotten.md
      - alert: StallscopeMuchTimeLost
        expr: >
          sum by (instance) (stallscope_ledger_gpus{state=~"storage|network|thermal|power|hardware"})
          / sum by (instance) (stallscope_ledger_gpus{state!="unmeasured"}) > 0.05
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The infrastructure costs {{ $value | humanizePercentage }} of measured GPU time"
          description: Many stalls that are each too small for an incident can add up to this. Group the stalls view by part.
          runbook: alerts/runbooks/StallscopeMuchTimeLost.md
      - alert: StallscopeMuchUnmeasured
        expr: >
          sum by (instance) (stallscope_ledger_gpus{state="unmeasured"}) / sum by (instance) (stallscope_ledger_gpus) > 0.2
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of allocated GPU time is not measured"
          description: No stall can be seen there. The nodes view shows which have no agent.
          runbook: alerts/runbooks/StallscopeMuchUnmeasured.md
