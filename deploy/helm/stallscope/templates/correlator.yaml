{{- $name := include "stallscope.name" . }}
apiVersion: v1
kind: ConfigMap
{{ include "stallscope.metadata" (list . "" "correlator") }}
data:
  stallscope.toml: |
    {{- include "stallscope.correlator.toml" . | nindent 4 }}
---
apiVersion: v1
kind: Service
{{ include "stallscope.metadata" (list . "" "correlator") }}
spec:
  selector: {{- include "stallscope.selector" (list . "correlator") | nindent 4 }}
  ports:
    - {name: https, port: 9750, targetPort: https}
    - {name: sql, port: 9752, targetPort: sql}
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "stallscope.metadata" (list . "" "correlator") }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  # Otherwise a pod that a wrong key keeps from starting would block the upgrade that corrects it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "stallscope.selector" (list . "correlator") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stallscope.selector" (list . "correlator") | nindent 8 }}
      annotations:
        checksum/config: {{ include "stallscope.correlator.toml" . | sha256sum | quote }}
        kubectl.kubernetes.io/default-container: correlator
    spec:
      {{- include "stallscope.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 90
      initContainers:
        # The SQL port needs a SCRAM verifier, which Helm cannot compute.
        - name: grafana-user
          {{- include "stallscope.container" . | nindent 10 }}
          command: [sh, -c]
          args:
            - stallscope credentials password grafana --users /var/lib/stallscope/sql-users
              < /etc/stallscope/credentials/tokens/grafana
          resources: {{ toJson .Values.correlator.resources }}
          volumeMounts:
            - {name: credentials, mountPath: /etc/stallscope/credentials, readOnly: true}
            - {name: data, mountPath: /var/lib/stallscope}
      containers:
        - name: correlator
          {{- include "stallscope.container" . | nindent 10 }}
          args: [serve, --config, /etc/stallscope/config/stallscope.toml]
          # For commands in `kubectl exec`.
          env: [{name: STALLSCOPE_CONFIG, value: /etc/stallscope/config/stallscope.toml}]
          ports: [{name: https, containerPort: 9750}, {name: sql, containerPort: 9752}]
          resources: {{ toJson .Values.correlator.resources }}
          # An empty volume is restored from the bucket before it listens.
          startupProbe:
            httpGet: &health {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          readinessProbe: {httpGet: *health, timeoutSeconds: 5}
          livenessProbe: {httpGet: *health, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 6}
          volumeMounts:
            - {name: config, mountPath: /etc/stallscope/config, readOnly: true}
            - {name: credentials, mountPath: /etc/stallscope/credentials, readOnly: true}
            - {name: data, mountPath: /var/lib/stallscope}
            - {name: scratch, mountPath: /tmp}
            {{- if .Values.dask.workers }}
            - {name: dask, mountPath: /etc/stallscope/dask, readOnly: true}
            {{- end }}
            {{- range .Values.correlator.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: scratch, emptyDir: {}}
        - name: credentials
          secret:
            secretName: {{ $name }}
            defaultMode: 0440
            items:
              - {key: users, path: users}
              - {key: server.pem, path: server.pem}
              - {key: ca.pem, path: ca.pem}
              - {key: doctor, path: tokens/doctor}
              - {key: grafana, path: tokens/grafana}
        {{- if .Values.dask.workers }}
        - {name: dask, secret: {secretName: {{ $name }}-dask, defaultMode: 0440}}
        {{- end }}
        {{- range .Values.correlator.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote .Values.correlator.storage.size }}}}
        {{- with .Values.correlator.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
