# What Prometheus needs for stallscope's rules. Incidents go from the correlator straight to Alertmanager.
rule_files: [stallscope.rules.yml, watchdog.rules.yml]

scrape_configs:
  - job_name: stallscope-correlator
    scrape_interval: 15s
    static_configs: [{targets: ["127.0.0.1:9750"]}]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["127.0.0.1:9093"]}]
  # dcgm-exporter calls the node `hostname`, and before 2026 `Hostname`. The inhibit rule compares `node`, without a
  # domain and in lower case.
  alert_relabel_configs:
    - {source_labels: [node, hostname], regex: ";([^.]+).*", target_label: node}
    - {source_labels: [node, Hostname], regex: ";([^.]+).*", target_label: node}
    - {source_labels: [node], target_label: node, action: lowercase}
