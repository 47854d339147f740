# Alerts show on Alertmanager's own page, and go no further. alerts/alertmanager.yml is the example for a real site.
route: {receiver: nobody, group_by: [alertname, incident]}
receivers: [{name: nobody}]
