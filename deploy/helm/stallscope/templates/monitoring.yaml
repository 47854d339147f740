{{- if .Values.serviceMonitor.enabled }}
{{- $name := include "stallscope.name" . }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "stallscope.metadata" (list . "" "correlator" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "stallscope.selector" (list . "correlator") | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      interval: 15s
      authorization: {credentials: {name: {{ $name }}, key: prometheus}}
      tlsConfig:
        ca: {secret: {name: {{ $name }}, key: ca.pem}}
        serverName: {{ include "stallscope.host" . }}
      # The rules know it by this name.
      relabelings: [{action: replace, targetLabel: job, replacement: stallscope-correlator}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "stallscope.metadata" (list . "" "correlator" .Values.serviceMonitor.labels) }}
spec:
  groups:
    {{- range $_, $content := .Files.Glob "alerts/*.rules.yml" }}
    {{- (toString $content | fromYaml).groups | toYaml | nindent 4 }}
    {{- else }}
    {{- fail "the chart's link to alerts/ is missing: install it from a checkout" }}
    {{- end }}
{{- end }}
