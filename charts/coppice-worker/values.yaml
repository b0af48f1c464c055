image:
  # Required: where you have pushed the image that Coppice's Dockerfile builds.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Workers of two releases must not share a store, so all stop before the new ones start. Runs wait in Temporal meanwhile.
strategy:
  type: Recreate

disruptionBudget:
  enabled: true
  maxUnavailable: 1

temporal:
  # Required: HOST:PORT.
  address: ""
  namespace: default
  # Whoever can start a workflow on this task queue acts with the worker's rights.
  taskQueue: coppice

# Required: a Secret whose keys become the worker's variables. It must have COPPICE_DATABASE_URL, and may have others such
# as PGPASSWORD, COPPICE_ENCRYPTION_KEY, TEMPORAL_API_KEY, COPPICE_REDIS_URL and COPPICE_WEBHOOK_URL.
existingSecret: ""

# Runs `command` items. Whoever can start a workflow can then run programs in the worker's Pod, and read its variables.
allowCommands: false

# A Secret with a kubeconfig, to deploy to other clusters. The worker then uses only its contexts, not the Pod's account.
kubeconfig:
  existingSecret: ""
  key: config

serviceAccount:
  create: true
  # Defaults to the name of the release.
  name: ""
  annotations: {}

# What the worker may deploy. By default, nothing.
rbac:
  create: true
  # The ClusterRole that is granted in `namespaces`, or everywhere with `clusterWide`.
  clusterRole: admin
  namespaces: []
  clusterWide: false

metrics:
  port: 9464
  # Needs the CRDs of the Prometheus Operator.
  serviceMonitor:
    enabled: false
    labels: {}

resources:
  requests:
    cpu: 250m
    memory: 512Mi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Added to the worker's container and Pod as they are, for example to mount Temporal's certificates.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
