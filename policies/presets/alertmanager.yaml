# Alertmanager's v2 API. It has no tenants of its own. See docs/presets.md.
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
parameters:
  # Where a prom-label-proxy before it finds the tenant. Empty needs a cluster-wide grant.
  tenant: ""
  # The tenants that prom-label-proxy reads in one way. With -regex-match, even a dot is a wildcard.
  tenantPattern: '[\w-]+'
  apiGroup: monitoring.coreos.com
  # This server's name, for resourceNames.
  name: ""
routes:
- name: healthy
  match: {methods: [GET], path: /-/healthy}
  public: true
- name: ready
  match: {methods: [GET], path: /-/ready}
  public: true

# prom-label-proxy confines these to the tenant.
- name: alerts
  match: {methods: [GET], path: /api/v2/alerts}
  require:
  - &tenant {verb: list, apiGroup: "{param.apiGroup}", resource: alertmanagers, subresource: alerts, name: "{param.name}", namespace: "{param.tenant}"}
  admit: &admit {param.tenant: "{param.tenantPattern}"}
- name: alert-groups
  match: {methods: [GET], path: /api/v2/alerts/groups}
  require: [*tenant]
  admit: *admit
- name: silences
  match: {methods: [GET], path: /api/v2/silences}
  require: [{<<: *tenant, subresource: silences}]
  admit: *admit
# A body with an id replaces that silence, and we do not read the body.
- name: post-silence
  match: {methods: [POST], path: /api/v2/silences}
  require: [{<<: *tenant, verb: create, subresource: silences}, {<<: *tenant, verb: update, subresource: silences}]
  # prom-label-proxy takes no tenant from JSON, and a silence from nothing else.
  form: ignore
  admit: *admit
- name: expire-silence
  match: {methods: [DELETE], path: "/api/v2/silence/{id}"}
  require: [{<<: *tenant, verb: delete, subresource: silences}]
  admit: *admit

# From here on no check has a namespace, since these endpoints ignore the tenant.
- name: silence
  match: {methods: [GET], path: "/api/v2/silence/{id}"}
  require: [&server {<<: *tenant, verb: get, subresource: silences, namespace: ""}]
- name: post-alerts
  match: {methods: [POST], path: /api/v2/alerts}
  require: [{<<: *server, verb: create, subresource: alerts}]
- name: receivers
  match: {methods: [GET], path: /api/v2/receivers}
  require: [{<<: *server, verb: list, subresource: receivers}]
- name: status
  match: {methods: [GET], path: /api/v2/status}
  require: [{<<: *server, subresource: status}]
- name: metrics
  match: {methods: [GET], path: /metrics}
  require: [{<<: *server, subresource: metrics}]
- name: reload
  match: {path: /-/reload}
  require: &admin [{<<: *server, verb: update, subresource: admin}]
- name: debug
  match: {path: "/debug/{rest...}"}
  require: *admin
