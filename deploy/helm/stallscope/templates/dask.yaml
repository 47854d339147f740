{{- if .Values.dask.workers }}
{{- $_ := required "dask.workers needs bucket.url: workers cannot mount the correlator's volume" .Values.bucket.url }}
{{- $name := include "stallscope.name" . }}
apiVersion: v1
kind: Service
{{ include "stallscope.metadata" (list . "-dask" "dask-scheduler") }}
spec:
  selector: {{- include "stallscope.selector" (list . "dask-scheduler") | nindent 4 }}
  ports: [{name: tls, port: 8786}]
{{- range $role := list "scheduler" "worker" }}
{{- $component := print "dask-" $role }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "stallscope.metadata" (list $ (print "-" $component) $component) }}
spec:
  replicas: {{ eq $role "worker" | ternary $.Values.dask.workers 1 }}
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "stallscope.selector" (list $ $component) | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stallscope.selector" (list $ $component) | nindent 8 }}
    spec:
      {{- include "stallscope.pod" $ | nindent 6 }}
      # They share the correlator's account for the bucket's role, and need nothing of the API server.
      automountServiceAccountToken: false
      containers:
        - name: {{ $role }}
          {{- include "stallscope.container" $ | nindent 10 }}
          {{- if eq $role "worker" }}
          command: [dask, worker, "tls://{{ $name }}-dask:8786", --nthreads=1, --nworkers=1]
          resources: {{ toJson $.Values.dask.resources }}
          {{- else }}
          command: [dask, scheduler, --port=8786]
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
          {{- end }}
          env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
          args:
            - --host=$(POD_IP)
            - --protocol=tls
            - --tls-ca-file=/etc/stallscope/dask/ca.crt
            - --tls-cert=/etc/stallscope/dask/tls.crt
            - --tls-key=/etc/stallscope/dask/tls.key
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          volumeMounts:
            - {name: dask, mountPath: /etc/stallscope/dask, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: dask, secret: {secretName: {{ $name }}-dask, defaultMode: 0440}}
        - {name: scratch, emptyDir: {}}
{{- end }}
{{- end }}
