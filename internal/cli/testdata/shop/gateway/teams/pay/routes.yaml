apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- name: orders
  match: {hosts: [pay.example.com], path: "/{tenant}/orders"}
  require: [{resource: orders, namespace: "{tenant}"}]
