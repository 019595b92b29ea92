# A SeaweedFS filer on which each team has a folder below /teams. A team is a namespace.
# The filer reads mv.from and cp.from only from the query, so uploads may be forms.
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- name: move
  match: {methods: [POST, PUT], path: &file "/teams/{team}/{file...}", query: {mv.from: &source "/teams/{source}/{from...}"}}
  form: ignore
  require:
  - {verb: create, resource: files, namespace: "{team}"}
  - {verb: get, resource: files, namespace: "{source}"}
  - {verb: delete, resource: files, namespace: "{source}"}
- name: copy
  match: {methods: [POST, PUT], path: *file, query: {cp.from: *source}}
  form: ignore
  require:
  - {verb: create, resource: files, namespace: "{team}"}
  - {verb: get, resource: files, namespace: "{source}"}
- name: upload
  match: {methods: [POST, PUT], path: *file}
  require: [{verb: create, resource: files, namespace: "{team}"}]
- name: read
  match: {methods: [GET], path: *file}
  require: [{verb: get, resource: files, namespace: "{team}"}]
- name: delete
  match: {methods: [DELETE], path: *file}
  require: [{verb: delete, resource: files, namespace: "{team}"}]
