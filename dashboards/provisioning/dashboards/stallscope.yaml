# Copy to Grafana's provisioning/dashboards/, and the dashboards' JSON files to the path below.
apiVersion: 1
providers:
  - name: stallscope
    folder: stallscope
    type: file
    options:
      path: /var/lib/grafana/dashboards/stallscope
