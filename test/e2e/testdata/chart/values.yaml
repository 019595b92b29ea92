image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000", pullPolicy: Always, pullSecrets: [registry]}
replicas: 3
autoscaling: {enabled: false}
disruptionBudget: {maxUnavailable: 25%}
policy: {configMaps: [roles, deny.rules], path: current/policy}
routes: {configMaps: [routes]}
teams: {configMaps: {payments: payments, search: search}}
volume: {emptyDir: {}}
tokens: {secret: tokens}
identityToken: {secret: identity, issuer: "https://gateway.example.com"}
review: {tlsSecret: tls}
cluster: {enabled: true, bindingSelector: "app in (a, b)", maxStaleness: 1m30s, crds: true, rootNamespace: platform}
authorizationModes: [Node, RBAC]
emulatedVersion: "1.37"
shutdownDelaySeconds: 5
service: {mesh: true}
networkPolicy:
  proxies: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: gateway}}, podSelector: {matchLabels: {app: envoy}}}]
  monitoring: [{ipBlock: {cidr: 10.0.0.0/8}}]
  backends: [{podSelector: {matchLabels: {app: shop}}}]
monitoring: {dashboard: "{}"}
extraArgs: [--api-keys=/etc/keys]
extraEnv: [{name: GOGC, value: "200"}]
extraVolumes: [{name: keys, secret: {secretName: keys}}]
extraVolumeMounts: [{name: keys, mountPath: /etc/keys, readOnly: true}]
initContainers:
- name: sync
  image: registry.example.com/sync
  restartPolicy: Always
  volumeMounts: [{name: files, mountPath: /git}]
  securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
podAnnotations: {example.com/note: a}
podLabels: {example.com/owner: platform}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: gateway, operator: Exists}]
affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: gateway, operator: Exists}]}}]}}
priorityClassName: system-cluster-critical
