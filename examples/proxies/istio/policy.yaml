# Sends every request for the shop's pods to the provider in mesh.yaml.
# For sidecars only. In ambient mode Istio drops this policy and checks nothing: use ambient.yaml.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: kube-extauthz, namespace: shop}
spec:
  selector:
    matchLabels: {app: shop}
  action: CUSTOM
  provider: {name: kube-extauthz}
  # Keep this empty rule. A request that no rule matches is not checked, and keeps a forged X-Remote-User.
  rules: [{}]
