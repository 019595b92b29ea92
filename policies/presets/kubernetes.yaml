# The Kubernetes API, or any API with its URL grammar. This is what happens without a route map.
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- name: api
  match: {path: "/{rest...}"}
  kubernetes: {}
