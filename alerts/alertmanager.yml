# An example for Alertmanager 0.25 or later. Put in your own receivers, and copy stallscope.tmpl beside it.
templates: [stallscope.tmpl]

route:
  receiver: tickets
  group_by: [alertname]
  routes:
    - matchers: ['alertname="StallscopeWatchdog"']
      receiver: watchdog
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 1m
    # An incident is already all that shares a cause, so each is a group of its own, and waits for nothing.
    - matchers: ['alertname="StallscopeIncident"']
      group_by: [incident, severity]
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 24h
      routes:
        # A job's own fault that is costly is for operations. Its user is told too.
        - matchers: ['owner="operations"', 'user!=""']
          receiver: users
          continue: true
        - matchers: ['owner="user"']
          receiver: users
        # For a pager in each team, add routes with owner="hardware", "fabric", "storage" or "facilities" above this.
        - matchers: ['severity="critical"', 'simulated!="true"']
          receiver: pager
          repeat_interval: 4h
        - receiver: tickets
    - matchers: ['severity="critical"']
      receiver: pager

inhibit_rules:
  # An incident that has grown worse is sent again at the higher severity.
  - source_matchers: ['alertname="StallscopeIncident"', 'severity="critical"']
    target_matchers: ['alertname="StallscopeIncident"', 'severity="warning"']
    equal: [incident]
  # Your alerts on dcgm-exporter's metrics, for the node that an incident blames. prometheus.yml gives them `node`.
  - source_matchers: ['alertname="StallscopeIncident"', 'severity="critical"', 'cause=~"hardware|thermal|power"', 'node!=""']
    target_matchers: ['alertname=~"(?i).*(dcgm|gpu|xid).*"']
    equal: [node]
  # Every agent complains when the correlator is down.
  - source_matchers: ['alertname="StallscopeCorrelatorDown"']
    target_matchers: ['alertname="StallscopeAgentCannotDeliver"']

receivers:
  - name: pager
    pagerduty_configs:
      - routing_key_file: /etc/alertmanager/pagerduty.key
        description: '{{ template "stallscope.title" . }}'
        details: {message: '{{ template "stallscope.text" . }}'}
  - name: tickets
    slack_configs:
      - &slack
        api_url_file: /etc/alertmanager/slack.url
        channel: "#gpu-operations"
        send_resolved: true
        title: '{{ template "stallscope.slack.title" . }}'
        text: '{{ template "stallscope.slack.text" . }}'
        fallback: '{{ template "stallscope.slack.title" . }}'
  - name: users
    slack_configs:
      - <<: *slack
        channel: "#gpu-users"
  # Give it a webhook to a dead man's switch: a service that pages when it stops being called.
  - name: watchdog
