apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {name: files, match: {hosts: [files.example.org], path: "/{rest...}"}, require: [{resource: files}]}
