# Not the headless Service: for one of those Istio sends traffic to the address that the
# client dialled, and a check has none.
apiVersion: v1
kind: Service
metadata: {name: kube-extauthz-mesh}
spec:
  selector: {app.kubernetes.io/name: kube-extauthz}
  ports:
  - {name: grpc, port: 9191, targetPort: grpc, appProtocol: grpc}
---
# A sidecar or a waypoint asks from the application's namespace. So can every other pod there.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: kube-extauthz-mesh}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kube-extauthz}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: grpc}]
    from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: shop}
