# For ambient mode, in place of policy.yaml. First give the namespace a waypoint:
#
#   istioctl waypoint apply --namespace shop --enroll-namespace
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: kube-extauthz, namespace: shop}
spec:
  # Not a selector, which a waypoint ignores.
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}
  action: CUSTOM
  provider: {name: kube-extauthz}
  # Keep this empty rule. A request that no rule matches is not checked, and keeps a forged X-Remote-User.
  rules: [{}]
---
# Without this, a client that dials a pod's address, or is outside the mesh, goes around the waypoint.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: only-through-the-waypoint, namespace: shop}
spec:
  selector:
    matchLabels: {app: shop}
  # Not ALLOW, which any other ALLOW policy would widen.
  action: DENY
  rules:
  - from:
    - source: {notPrincipals: [cluster.local/ns/shop/sa/waypoint]}
