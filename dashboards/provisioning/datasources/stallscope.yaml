# Copy to Grafana's provisioning/datasources/, and set the three variables in its environment. See docs/grafana.md.
apiVersion: 1
datasources:
  - name: stallscope
    uid: stallscope
    type: grafana-postgresql-datasource
    url: $STALLSCOPE_SQL_ADDRESS
    user: grafana
    secureJsonData:
      password: $STALLSCOPE_SQL_PASSWORD
    jsonData:
      database: stallscope
      sslmode: $STALLSCOPE_SQL_SSLMODE
      # For a certificate from an authority of your own:
      # tlsConfigurationMethod: file-path
      # sslRootCertFile: /etc/grafana/stallscope-ca.pem
      postgresVersion: 1500
      timeInterval: 1s
      maxOpenConns: 8
      maxIdleConns: 8
      maxIdleConnsAuto: false
