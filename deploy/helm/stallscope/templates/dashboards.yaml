{{- if .Values.grafana.enabled }}
{{- range $path, $content := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "stallscope.metadata" (list $ (base $path | trimPrefix "stallscope" | trimSuffix ".json") "grafana" $.Values.grafana.dashboardLabels) }}
  annotations: {{ toJson $.Values.grafana.dashboardAnnotations }}
data:
  {{ base $path }}: {{ toString $content | toJson }}
{{- else }}
{{ fail "the chart's link to dashboards/ is missing: install it from a checkout" }}
{{- end }}
{{- end }}
