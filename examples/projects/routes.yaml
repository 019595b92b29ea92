apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- name: list
  match: {methods: [GET], path: /}
  audience: projects
  require:
  - {verb: get, apiGroup: example.com, resource: pages}
- name: rename
  match: {methods: [POST], path: "/{tenant}/{name}/rename"}
  audience: projects
  require:
  - {verb: rename, apiGroup: example.com, resource: projects, namespace: "{tenant}", name: "{name}"}
- name: deploy
  match: {methods: [POST], path: "/{tenant}/{name}/deploy"}
  audience: projects
  require:
  - {verb: deploy, apiGroup: example.com, resource: projects, namespace: "{tenant}", name: "{name}"}
- name: delete
  match: {methods: [POST], path: "/{tenant}/{name}/delete"}
  audience: projects
  require:
  - {verb: delete, apiGroup: example.com, resource: projects, namespace: "{tenant}", name: "{name}"}
