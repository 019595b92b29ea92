# Runs the module inside the Envoys of the Gateway shop/edge. Use it in place of policy.yaml.
# It needs Envoy Gateway 1.9, and Envoy 1.40, which is newer than the one that release ships with.
#
# Name the EnvoyProxy in the Gateway's spec:
#   infrastructure: {parametersRef: {group: gateway.envoyproxy.io, kind: EnvoyProxy, name: kube-extauthz}}
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: {name: kube-extauthz, namespace: shop}
spec:
  dynamicModules:
  - name: kube-extauthz
    # Never Remote: if the fetch fails, Envoy goes on without the filter.
    source: {type: Local, local: {path: /usr/local/lib/libkube_extauthz.so}}
    # Go's runtime cannot be unloaded.
    doNotClose: true
  provider:
    type: Kubernetes
    kubernetes:
      envoyDeployment:
        container:
          # No image is published: build envoy.Dockerfile, and name it here.
          image: registry.example.com/kube-extauthz-envoy:dev
          volumeMounts:
          # Never with subPath, which does not follow updates.
          - {name: policy, mountPath: /etc/kube-extauthz/policy, readOnly: true}
          - {name: tokens, mountPath: /etc/kube-extauthz/tokens, readOnly: true}
        pod:
          securityContext: {fsGroup: 65532}
          # Create these two where Envoy's pods run, which by default is envoy-gateway-system.
          volumes:
          - {name: policy, configMap: {name: kube-extauthz-policy}}
          - {name: tokens, secret: {secretName: kube-extauthz-tokens, defaultMode: 0440}}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata: {name: kube-extauthz, namespace: shop}
spec:
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: Gateway, name: edge}
  dynamicModule:
  - name: kube-extauthz
    filterName: authorize
    config:
      flags:
      - --policy=/etc/kube-extauthz/policy
      - --token-auth-file=/etc/kube-extauthz/tokens/tokens.csv
      # For the SecurityPolicy below.
      - --dynamic-metadata
---
# Envoy Gateway turns the module on route by route, and leaves it off where a route has an EnvoyExtensionPolicy
# of its own. This runs after the module, and refuses any request that the module has not seen.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: kube-extauthz, namespace: shop}
spec:
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: Gateway, name: edge}
  authorization:
    defaultAction: Deny
    rules:
    - action: Allow
      cel: "'envoy.filters.http.ext_authz' in metadata.filter_metadata"
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata: {name: kube-extauthz, namespace: shop}
spec:
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: Gateway, name: edge}
  path: {escapedSlashesAction: RejectRequest}
  headers: {withUnderscoresAction: RejectRequest}
