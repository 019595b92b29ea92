# Checks the requests of one HTTPRoute. The ExternalAuth filter needs the CRDs of
# Gateway API's experimental channel, and a Gateway that supports it over gRPC.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop, namespace: shop}
spec:
  parentRefs:
  - {name: edge}
  hostnames: [shop.example.com]
  rules:
  # A filter covers only its own rule. Repeat it in every rule, of any route, that leads to this backend.
  - matches:
    - path: {type: PathPrefix, value: /}
    # No URLRewrite and no RequestHeaderModifier: the backend must get the request that was checked.
    filters:
    - type: ExternalAuth
      externalAuth:
        protocol: GRPC
        backendRef: {name: kube-extauthz, namespace: kube-extauthz, port: 9191}
        # No allowedHeaders, so all are sent: a header that the check does not see still reaches the backend.
        grpc: {}
        # No forwardBody: up to Gateway API 1.6, a Gateway may cut a long body short for the check.
    backendRefs:
    - {name: shop, port: 8080}
---
# Lets the route name a Service in another namespace.
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata: {name: shop-routes, namespace: kube-extauthz}
spec:
  from:
  - {group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}
  to:
  - {group: "", kind: Service, name: kube-extauthz}
