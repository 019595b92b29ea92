# What each request needs. The first route that matches decides.
# These two ask for the request's own method and path, so the roles in policy/ can name paths.
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
# To let anyone reach a path, with no key:
# - name: health
#   match: {methods: [GET], path: /healthz}
#   public: true
- name: root
  match: {path: /}
  require: [{nonResourceURL: /}]
- name: paths
  match: {path: "/{path...}"}
  require: [{nonResourceURL: "/{path}"}]
