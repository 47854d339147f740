{{- define "stallscope.name" -}}
{{ contains "stallscope" .Release.Name | ternary .Release.Name (print .Release.Name "-stallscope") | trunc 45 | trimSuffix "-" }}
{{- end }}

{{- define "stallscope.host" -}}
{{ include "stallscope.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "stallscope.selector" -}}
app.kubernetes.io/name: stallscope
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes the root, a suffix for the name, a component and any more labels. */}}
{{- define "stallscope.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ include "stallscope.name" $root }}{{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "stallscope.selector" (list $root (index . 2)) | nindent 4 }}
    app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
    {{- range slice . 3 }}{{ range $key, $value := . }}
    {{ $key }}: {{ $value | toString | quote }}
    {{- end }}{{ end }}
{{- end }}

{{/* Takes the root and an image's values. */}}
{{- define "stallscope.image" -}}
{{ (last .).repository }}:{{ (last .).tag | default (first .).Chart.AppVersion }}
{{- end }}

{{/* What the pods of the correlator and of Dask share. They meet the `restricted` Pod Security Standard. */}}
{{- define "stallscope.pod" -}}
serviceAccountName: {{ include "stallscope.name" . }}
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.correlator.nodeSelector }}
tolerations: {{ toJson .Values.correlator.tolerations }}
priorityClassName: {{ .Values.correlator.priorityClassName | quote }}
securityContext:
  runAsNonRoot: true
  runAsUser: 9750
  runAsGroup: 9750
  fsGroup: 9750
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "stallscope.container" -}}
image: {{ include "stallscope.image" (list . .Values.correlator.image) }}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- with .Values.bucket.secret }}
envFrom: [{secretRef: {name: {{ quote . }}}}]
{{- end }}
{{- end }}
