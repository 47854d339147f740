# A correlator with the simulated cluster, and all that watches it. Nobody is paged.
# Nothing here asks for a login, so every port is published on loopback only.
x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  correlator:
    <<: *confined
    image: stallscope
    build: {context: ../.., dockerfile: deploy/images/correlator.Dockerfile}
    command: [demo, --config, /etc/stallscope/stallscope.toml, --data, /var/lib/stallscope/data]
    volumes: ["./stallscope.toml:/etc/stallscope/stallscope.toml:ro"]
    ports: ["127.0.0.1:9770:9770", "127.0.0.1:9772:9772"]

  grafana:
    <<: *confined
    image: grafana/grafana:13.2.3
    environment:
      STALLSCOPE_SQL_ADDRESS: correlator:9772
      STALLSCOPE_SQL_PASSWORD: unused
      STALLSCOPE_SQL_SSLMODE: disable
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/stallscope/stallscope-fleet.json
    volumes:
      - ../../dashboards:/var/lib/grafana/dashboards/stallscope:ro
      - ../../dashboards/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../../dashboards/provisioning/datasources/stallscope.yaml:/etc/grafana/provisioning/datasources/stallscope.yaml:ro
      - ./grafana-prometheus.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
    ports: ["127.0.0.1:3000:3000"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../alerts:/etc/prometheus/stallscope:ro
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *confined
    image: prom/alertmanager:v0.28.1
    volumes: ["./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro"]
    ports: ["127.0.0.1:9093:9093"]
