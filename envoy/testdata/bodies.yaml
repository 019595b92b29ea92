# Each way in which a route can read a body, among routes that read none.
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- name: rpc
  match: {methods: [POST], path: /rpc, body: {method: call}}
  require: [{verb: call, resource: tools, name: "{body.name}"}]
- name: odd
  match: {methods: [POST], path: "/a.b+(c)/café"}
  require: [{resource: things, name: "{body.name}"}]
- name: purge
  match: {methods: [POST], path: "/things/{id}:purge"}
  require: [{verb: purge, resource: things, name: "{id}", properties: {force: "{body.force}"}}]
- name: settings
  match: {methods: [PUT], hosts: [api.example.com, "*.tenants.example.com", "{cell}.eu.example.com"], path: /settings}
  require: [{resource: things, name: "{body.name}"}]
- name: tags
  match: {methods: [PUT, PATCH], path: "/v2/{repository...}/tags"}
  require: [{resource: things, name: "{body.name}"}]
- name: search
  match: {methods: [GET, POST], path: /search}
  require: [{resource: things, namespace: "{query.tenant}"}]
  setHeaders: {tenant: "{query.tenant}"}
- name: ignored
  match: {path: /ignored}
  require: [{resource: things, namespace: "{query.tenant}"}]
  form: ignore
- name: upload
  match: {methods: [POST, PUT], path: "/data/upload/{file}"}
  require: [{resource: things}]
- name: data
  match: {path: "/data/{rest...}"}
  require: [{resource: things, namespace: "{query.tenant}"}]
- {preset: mcp, prefix: /tools}
- {preset: openai, prefix: /llm}
- name: other
  match: {path: "/{rest...}"}
  require: [{resource: things}]
  fallback: true
