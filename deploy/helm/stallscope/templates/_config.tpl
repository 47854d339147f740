{{- define "stallscope.agent.toml" -}}
{{- $agent := dict "correlator" (printf "https://%s:9750" (include "stallscope.host" .)) -}}
{{- $_ := set $agent "spool" "/var/lib/stallscope-agent" -}}
{{- $_ = set $agent "listen" "127.0.0.1:9751" -}}
{{- $_ = set $agent "security" (dict "token_file" "/etc/stallscope/credentials/token" "ca_file" "/etc/stallscope/credentials/ca.pem") -}}
{{ toToml (dict "agent" (mustMergeOverwrite $agent .Values.agent.config)) }}
{{- end }}

{{- define "stallscope.correlator.yaml" -}}
data: /var/lib/stallscope/data
listen: 0.0.0.0:9750
security: {credentials: /etc/stallscope/credentials}
sql: {listen: "0.0.0.0:9752", users: /var/lib/stallscope/sql-users}
kubernetes: [{{ mustMergeOverwrite (dict "cluster" .Values.cluster) .Values.correlator.kubernetes | toJson }}]
{{- with .Values.alertmanagerUrl }}
alerts: {destinations: [{kind: alertmanager, url: {{ quote . }}}]}
{{- end }}
{{- with .Values.bucket.url }}
bucket:
  url: {{ quote . }}
  {{- with $.Values.bucket.endpoint }}
  endpoint: {{ quote . }}
  {{- end }}
{{- end }}
{{- if .Values.dask.workers }}
dask:
  scheduler: tls://{{ include "stallscope.name" . }}-dask:8786
  ca_file: /etc/stallscope/dask/ca.crt
  cert_file: /etc/stallscope/dask/tls.crt
  key_file: /etc/stallscope/dask/tls.key
{{- end }}
{{- end }}

{{- define "stallscope.correlator.toml" -}}
{{- if and .Values.alertmanagerUrl (dig "alerts" "destinations" nil .Values.correlator.config) -}}
{{ fail "give alertmanagerUrl or correlator.config.alerts.destinations, not both: the list would replace it" }}
{{- end -}}
{{- $own := include "stallscope.correlator.yaml" . | fromYaml -}}
{{ toToml (dict "correlator" (mustMergeOverwrite $own .Values.correlator.config)) }}
{{- end }}
