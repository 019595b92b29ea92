# Values for charts/kube-extauthz. mesh.yaml looks for the release kube-extauthz, in the namespace kube-extauthz.
service: {mesh: true}
networkPolicy:
  # A sidecar or a waypoint asks from the application's namespace. So can every other pod there.
  proxies:
  - namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: shop}
