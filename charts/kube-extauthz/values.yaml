# docs/deploy.md shows how to use these.

# No image is published: build one, and name it here. A digest wins over a tag.
image:
  repository: ""
  tag: dev
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# With autoscaling, this is the least number.
replicas: 2
autoscaling:
  enabled: true
  maxReplicas: 10
  cpuUtilization: 70
disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Each of these three comes from ConfigMaps in the release's namespace, or from a path in the volume below.
# A change takes effect with no restart, once the kubelet has delivered it.
policy:
  configMaps: []
  path: ""
routes:
  configMaps: []
  path: ""
teams:
  # From a Team's name to the ConfigMap that is its folder.
  configMaps: {}
  path: ""
# The source of one volume, such as {persistentVolumeClaim: {claimName: policy}}. Its name in the pod is "files".
volume: {}

tokens:
  # A Secret with the key tokens.csv. For another identity source, use extraArgs.
  secret: ""

# Gives backends a signed token. Its public keys are on port 9192, at /.well-known/jwks.json.
identityToken:
  # A Secret with the key identity.key, which may hold several keys.
  secret: ""
  # A URL that names this gateway.
  issuer: ""

# Serves the review API and AuthZEN on port 9443.
review:
  # A Secret with tls.crt and tls.key. The gRPC port then takes only TLS too, so tell Envoy.
  tlsSecret: ""

cluster:
  # Also take roles and bindings from the cluster. Without it the chart grants no right at all.
  enabled: false
  bindingSelector: ""
  maxStaleness: 5m
  # Also take Teams, Grants, DenyRules and RouteMaps.
  crds: false
  # Whoever may write those in this namespace can grant anything.
  rootNamespace: ""

# With the cluster, Node needs the right to read every pod's spec.
# Beside --authorization-config in extraArgs, this list only decides on that right.
authorizationModes: [RBAC]
# Such as "1.35". Empty is the server's default.
emulatedVersion: ""

# Longer than Envoy's health checks take to notice.
shutdownDelaySeconds: 15

service:
  # Adds the Service NAME-mesh, which has a virtual address, as Istio needs.
  mesh: false

# Whoever reaches the gRPC port is believed to be Envoy, so each port is closed until you list its peers.
networkPolicy:
  enabled: true
  proxies: []
  # - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: gateway}}
  #   podSelector: {matchLabels: {app.kubernetes.io/name: envoy}}
  monitoring: []
  # - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  # They may fetch the public keys, and so the metrics, and call the review port.
  backends: []

monitoring:
  # For the Prometheus Operator.
  podMonitor: false
  # The text of a PrometheusRule's spec: --set-file monitoring.alerts=examples/monitoring/alerts.yaml
  alerts: ""
  # The text of a dashboard for Grafana's sidecar: --set-file monitoring.dashboard=examples/monitoring/dashboard.json
  dashboard: ""
  # Those by which your Prometheus selects the PodMonitor and the PrometheusRule.
  labels: {}

# No CPU limit: throttling would add to every request's latency.
resources:
  requests: {cpu: 250m, memory: 128Mi}
  limits: {memory: 512Mi}

# Each as --flag=value.
extraArgs: []
extraEnv: []
# For the files that extraArgs names, such as the client's secret of --token-introspection.
extraVolumes: []
extraVolumeMounts: []
# For a native sidecar that fills the volume, such as git-sync.
initContainers: []

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
