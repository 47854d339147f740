rule_files: [stallscope/stallscope.rules.yml, stallscope/watchdog.rules.yml]

scrape_configs:
  - job_name: stallscope-correlator
    scrape_interval: 15s
    static_configs: [{targets: ["correlator:9770"]}]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
