{{- if .Values.credentials.create }}
{{- $name := include "stallscope.name" . }}
{{- $host := include "stallscope.host" . }}

{{- /* What an earlier install made is kept. */}}
{{- $made := dict }}
{{- range $key, $value := (lookup "v1" "Secret" .Release.Namespace $name).data }}
  {{- $_ := set $made $key (b64dec $value) }}
{{- end }}
{{- if not (hasKey $made "server.pem") }}
  {{- $authority := genCA "stallscope authority" 3650 }}
  {{- $names := concat (list $host $name "localhost") .Values.credentials.serverNames }}
  {{- $server := genSignedCert $name (list "127.0.0.1") $names 825 $authority }}
  {{- $made = mergeOverwrite $made (dict "ca.pem" $authority.Cert "server.pem" (print $server.Key $server.Cert)) }}
{{- end }}
{{- $users := "" }}
{{- range $user, $rights := dict "agent" "writer nodes=*" "doctor" "reader" "grafana" "reader" "prometheus" "reader" "viewer" "reader" }}
  {{- $_ := set $made $user (get $made $user | default (randAlphaNum 43)) }}
  {{- $users = printf "%s%s:SHA-256$%s role=%s\n" $users $user (get $made $user | sha256sum) $rights }}
{{- end }}
{{- $_ := set $made "users" $users }}
apiVersion: v1
kind: Secret
{{ include "stallscope.metadata" (list . "" "correlator") }}
data:
  {{- range $key, $value := $made }}
  {{ $key }}: {{ b64enc $value }}
  {{- end }}
---
# Apart from the other, because a node can read the whole of any Secret that its pods use.
apiVersion: v1
kind: Secret
{{ include "stallscope.metadata" (list . "-agent" "agent") }}
data:
  token: {{ b64enc $made.agent }}
  ca.pem: {{ get $made "ca.pem" | b64enc }}

{{- if .Values.grafana.enabled }}
{{- $file := .Files.Get "dashboards/provisioning/datasources/stallscope.yaml" | fromYaml }}
{{- $_ = mergeOverwrite (first $file.datasources) (dict
  "url" (print $host ":9752")
  "jsonData" (dict "sslmode" "verify-full" "tlsConfigurationMethod" "file-content")
  "secureJsonData" (dict "password" $made.grafana "tlsCACert" (get $made "ca.pem"))
) }}
---
apiVersion: v1
kind: Secret
{{ include "stallscope.metadata" (list . "-datasource" "grafana" .Values.grafana.datasourceLabels) }}
data:
  stallscope.yaml: {{ toYaml $file | b64enc }}
{{- end }}

{{- if .Values.dask.workers }}
---
# An authority of its own, because whoever it vouches for can run code on the workers.
apiVersion: v1
kind: Secret
{{ include "stallscope.metadata" (list . "-dask" "dask") }}
data:
  {{- with (lookup "v1" "Secret" .Release.Namespace (print $name "-dask")).data }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  {{- $authority := genCA "stallscope Dask authority" 3650 }}
  {{- $member := genSignedCert "dask" nil (list (print $name "-dask")) 825 $authority }}
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $member.Cert }}
  tls.key: {{ b64enc $member.Key }}
  {{- end }}
{{- end }}
{{- end }}
