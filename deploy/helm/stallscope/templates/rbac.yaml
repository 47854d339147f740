{{- $name := include "stallscope.name" . }}
{{- $role := print $name "." .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
{{ include "stallscope.metadata" (list . "" "correlator") }}
  annotations: {{ toJson .Values.correlator.serviceAccountAnnotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $role }}}
rules:
  - {apiGroups: [""], resources: [pods, nodes], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $role }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
