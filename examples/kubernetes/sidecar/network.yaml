# Other pods reach only Envoy: not the application behind it, and not the metrics. Set the namespace that scrapes those.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: app}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: app}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 8000}]
  - ports: [{port: 9192}]
    from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
