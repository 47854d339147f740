{{- $name := include "stallscope.name" . }}
apiVersion: v1
kind: ConfigMap
{{ include "stallscope.metadata" (list . "-agent" "agent") }}
data:
  stallscope.toml: |
    {{- include "stallscope.agent.toml" . | nindent 4 }}
{{- if .Values.agent.draAdminAccess }}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
{{ include "stallscope.metadata" (list . "-agent" "agent") }}
spec:
  spec:
    devices:
      requests: [{name: gpus, exactly: {deviceClassName: gpu.nvidia.com, allocationMode: All, adminAccess: true}}]
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "stallscope.metadata" (list . "-agent" "agent") }}
spec:
  selector:
    matchLabels: {{- include "stallscope.selector" (list . "agent") | nindent 6 }}
  updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
  template:
    metadata:
      labels: {{- include "stallscope.selector" (list . "agent") | nindent 8 }}
      annotations:
        checksum/config: {{ include "stallscope.agent.toml" . | sha256sum | quote }}
        {{- range $key, $value := .Values.agent.podAnnotations }}
        {{ quote $key }}: {{ quote $value }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The node's processes and interfaces are what it measures.
      hostPID: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.agent.nodeSelector }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      priorityClassName: {{ .Values.agent.priorityClassName | quote }}
      {{- with .Values.agent.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- if .Values.agent.draAdminAccess }}
      resourceClaims: [{name: gpus, resourceClaimTemplateName: {{ $name }}-agent}]
      {{- end }}
      containers:
        - name: agent
          image: {{ include "stallscope.image" (list . .Values.agent.image) }}
          args: [run, --config, /etc/stallscope/config/stallscope.toml, --node, $(NODE_NAME)]
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          # Kubernetes gives the host's cgroup namespace and /dev/kmsg to no other kind of container.
          securityContext: {privileged: true, readOnlyRootFilesystem: true}
          {{- $claims := ternary (dict "claims" (list (dict "name" "gpus"))) dict (not (empty .Values.agent.draAdminAccess)) }}
          resources: {{ toJson (merge $claims (default dict .Values.agent.resources)) }}
          {{- if not .Values.agent.config.listen }}
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: 9751, path: /healthz}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/stallscope/config, readOnly: true}
            - {name: credentials, mountPath: /etc/stallscope/credentials, readOnly: true}
            - {name: spool, mountPath: /var/lib/stallscope-agent}
            - {name: sys, mountPath: /sys, readOnly: true, mountPropagation: HostToContainer}
            - {name: kmsg, mountPath: /dev/kmsg, readOnly: true}
            {{- range $number, $path := .Values.agent.hostPaths }}
            - {name: host-{{ $number }}, mountPath: {{ quote $path }}, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}-agent}}
        - {name: credentials, secret: {secretName: {{ $name }}-agent, defaultMode: 0400}}
        - {name: spool, hostPath: {path: {{ quote .Values.agent.spoolPath }}, type: DirectoryOrCreate}}
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        - {name: kmsg, hostPath: {path: /dev/kmsg, type: CharDevice}}
        {{- range $number, $path := .Values.agent.hostPaths }}
        - {name: host-{{ $number }}, hostPath: {path: {{ quote $path }}, type: Directory}}
        {{- end }}
