# docs/install-kubernetes.md explains the choices.

# This cluster's name in every view.
cluster: kubernetes
imagePullSecrets: []

credentials:
  # The chart makes its Secrets at the first install, and keeps them. Set this to false and bring your own where Helm
  # only renders, as under Argo CD: it cannot see the old ones there, and would replace them each time.
  create: true
  # More names for the correlator's certificate, beside its Service's.
  serverNames: []

agent:
  image: {repository: stallscope-agent, tag: ""}  # The chart's appVersion.
  # The GPU Operator takes this label away while it changes a driver or MIG, and so the agent lets go of the GPUs.
  nodeSelector: {nvidia.com/gpu.deploy.dcgm-exporter: "true"}
  runtimeClassName: nvidia
  # With the Operator's NRI plugin, an annotation gives the GPUs in place of the runtime class.
  podAnnotations: {}
  # With its DRA stack, a claim with admin access does. That takes no GPU from jobs.
  draAdminAccess: false
  priorityClassName: ""
  # Every taint, because a node that is cordoned or unwell is the one to watch.
  tolerations: [{operator: Exists}]
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  spoolPath: /var/lib/stallscope-agent
  # Folders of the host whose file systems are asked for their free space, such as /mnt.
  hostPaths: []
  # Keys of [agent].
  config: {}

correlator:
  image: {repository: stallscope, tag: ""}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  resources:
    requests: {cpu: "1", memory: 2Gi}
    # The SQL port's workers share half of this.
    limits: {memory: 8Gi}
  storage: {size: 100Gi, className: ""}
  # For a cloud's role, in place of bucket.secret.
  serviceAccountAnnotations: {}
  # For an inventory, or a webhook's URL.
  extraVolumes: []
  extraVolumeMounts: []
  # Keys of [correlator].
  config: {}
  # Keys of this cluster's [[correlator.kubernetes]], such as team_label.
  kubernetes: {}

# A headless Service, so that every replica gets each alert: http://alertmanager-operated.monitoring:9093
alertmanagerUrl: ""

# For the sidecars of Grafana's own chart.
grafana:
  enabled: true
  dashboardLabels: {grafana_dashboard: "1"}
  # The folder, for a sidecar with `folderAnnotation: grafana_folder` and `foldersFromFilesStructure`.
  dashboardAnnotations: {grafana_folder: stallscope}
  datasourceLabels: {grafana_datasource: "1"}

# A ServiceMonitor and a PrometheusRule, which need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}

bucket:
  url: ""  # Such as s3://bucket/fleet/east
  endpoint: ""
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secret: ""

# Its workers read the bucket.
dask:
  workers: 0
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}
