# A correlator that is down sends no incidents, which looks like good news. These rules tell the two apart.
groups:
  - name: stallscope-watchdog
    rules:
      - alert: StallscopeCorrelatorDown
        expr: up{job="stallscope-correlator"} == 0 or on () absent(stallscope_incidents_updated_timestamp_seconds)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The correlator is down, and no incident is being raised
          description: Agents keep their rows until it is back. Check its service, its log and its disk.
          runbook: alerts/runbooks/StallscopeCorrelatorDown.md
      - alert: StallscopeIncidentsStale
        expr: changes(stallscope_incidents_updated_timestamp_seconds[2m]) == 0 and on (instance) up == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} runs, but has stopped raising incidents"
          description: Its log gives the error. If it gives none, a cycle is stuck or the machine is overloaded.
          runbook: alerts/runbooks/StallscopeIncidentsStale.md
      - alert: StallscopeWatchdog
        expr: changes(stallscope_incidents_updated_timestamp_seconds[2m]) > 0
        labels: {severity: none}
        annotations:
          summary: "{{ $labels.instance }} is raising incidents"
          description: This fires while all is well. Route it to a service that pages when it stops.
          runbook: alerts/runbooks/StallscopeWatchdog.md
