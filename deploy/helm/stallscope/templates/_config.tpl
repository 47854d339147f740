{{- define "stallscope.agent.toml" -}}
{{- $agent := dict "correlator" (printf "https://%s:9750" (include "stallscope.host" .)) -}}
{{- $_ := set $agent "spool" "/var/lib/stallscope-agent" -}}
{{- $_ = set $agent "listen" "127.0.0.1:9751" -}}
{{- $_ = set $agent "security" (dict "token_file" "/etc/stallscope/credentials/token" "ca_file" "/etc/stallscope/credentials/ca.pem") -}}
{{ toToml (dict "agent" (mustMergeOverwrite $agent .Values.agent.config)) }}
{{- end }}

{{/* Kubernetes kills the whole container at its memory limit, so SQL workers together get only half of it. */}}
{{- define "stallscope.sql.memory" -}}
{{- with dig "limits" "memory" "" (.Values.correlator.resources | default dict) -}}
{{- $units := dict "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 -}}
{{- $unit := regexFind "[KMGTk]i?$" (toString .) -}}
{{- $half := divf (mulf (toString . | trimSuffix $unit) (get $units $unit | default 1)) 2097152 | int -}}
{{- $workers := dig "sql" "workers" (div $half 512 | min 4 | max 1) $.Values.correlator.config | int -}}
workers: {{ $workers }}
memory_mb: {{ div $half $workers | max 256 }}
{{- end -}}
{{- end }}

{{- define "stallscope.correlator.yaml" -}}
data: /var/lib/stallscope/data
listen: 0.0.0.0:9750
security: {credentials: /etc/stallscope/credentials}
sql:
  listen: 0.0.0.0:9752
  users: /var/lib/stallscope/sql-users
  {{- include "stallscope.sql.memory" . | nindent 2 }}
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
