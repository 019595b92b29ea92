# Prometheus and Thanos Query. This authorizes a tenant and does not rewrite
# PromQL: the backend must confine a query to that same tenant. See docs/presets.md.
#
# Forms are inspected, because prom-label-proxy takes the tenant from a form body too.
# It does not rewrite a multipart one, from which Prometheus reads match[] even on a GET.
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
parameters:
  # Where the backend finds the tenant. Empty needs a cluster-wide grant, since a bare Prometheus has no tenants.
  tenant: ""
  # The tenant where prom-label-proxy filters and Thanos does not. Empty needs a cluster-wide grant.
  labelProxyTenant: ""
  # The tenants that prom-label-proxy reads in one way. With -regex-match, even a dot is a wildcard.
  tenantPattern: '[\w-]+'
  # What a query needs get on.
  apiGroup: metrics.k8s.io
  resource: pods
  # This server's name, for resourceNames in grants on prometheuses.
  name: ""
routes:
- name: healthy
  match: {methods: [GET], path: /-/healthy}
  public: true
- name: ready
  match: {methods: [GET], path: /-/ready}
  public: true

# A query is a read, whatever its method.
- &tenant
  name: query
  match: {methods: [GET, POST], path: /api/v1/query}
  require: [&query {verb: get, apiGroup: "{param.apiGroup}", resource: "{param.resource}", namespace: "{param.tenant}"}]
  admit: {param.tenant: "{param.tenantPattern}"}
  form: urlencoded
- {<<: *tenant, name: query-range, match: {methods: [GET, POST], path: /api/v1/query_range}}
- {<<: *tenant, name: series, match: {methods: [GET, POST], path: /api/v1/series}}
- {<<: *tenant, name: labels, match: {methods: [GET, POST], path: /api/v1/labels}}
- {<<: *tenant, name: label-values, match: {methods: [GET], path: "/api/v1/label/{label}/values"}}

# Only prom-label-proxy confines these to a tenant.
- &filtered
  name: exemplars
  match: {methods: [GET, POST], path: /api/v1/query_exemplars}
  require: [{<<: *query, namespace: "{param.labelProxyTenant}"}]
  admit: {param.labelProxyTenant: "{param.tenantPattern}"}
  form: urlencoded
- {<<: *filtered, name: federate, match: {methods: [GET], path: /federate}}
- &rules
  <<: *filtered
  name: rules
  match: {methods: [GET], path: /api/v1/rules}
  require: [{verb: get, apiGroup: monitoring.coreos.com, resource: prometheusrules, namespace: "{param.labelProxyTenant}"}]
- {<<: *rules, name: alerts, match: {methods: [GET], path: /api/v1/alerts}}

# From here on no check has a namespace, since these endpoints ignore the tenant.
- name: remote-read
  match: {methods: [POST], path: /api/v1/read}
  require: &everything [{<<: *query, namespace: ""}]
- name: explain
  match: {methods: [GET, POST], path: /api/v1/query_explain}
  require: *everything
- name: explain-range
  match: {methods: [GET, POST], path: /api/v1/query_range_explain}
  require: *everything
- name: cost
  match: {methods: [GET, POST], path: /api/v1/query_cost}
  require: *everything
- name: cost-range
  match: {methods: [GET, POST], path: /api/v1/query_range_cost}
  require: *everything
- name: search
  match: {methods: [GET, POST], path: "/api/v1/search/{what}"}
  require: *everything
- name: metadata
  match: {methods: [GET], path: /api/v1/metadata}
  require: *everything
- name: consoles
  match: {methods: [GET], path: "/consoles/{rest...}"}
  require: *everything
- name: buildinfo
  match: {methods: [GET], path: /api/v1/status/buildinfo}
  require: [&server {verb: get, apiGroup: monitoring.coreos.com, resource: prometheuses, subresource: buildinfo, name: "{param.name}"}]
- name: features
  match: {methods: [GET], path: /api/v1/features}
  require: [*server]
- name: format-query
  match: {methods: [GET, POST], path: /api/v1/format_query}
  require: &syntax [{<<: *server, subresource: syntax}]
- name: parse-query
  match: {methods: [GET, POST], path: /api/v1/parse_query}
  require: *syntax
- name: status
  match: {methods: [GET], path: "/api/v1/status/{rest...}"}
  require: &status [{<<: *server, subresource: status}]
- name: targets
  match: {methods: [GET], path: "/api/v1/targets/{rest...}"}
  require: *status
- name: scrape-pools
  match: {methods: [GET], path: "/api/v1/scrape_pools/{rest...}"}
  require: *status
- name: alertmanagers
  match: {methods: [GET], path: /api/v1/alertmanagers}
  require: *status
- name: notifications
  match: {methods: [GET], path: "/api/v1/notifications/{rest...}"}
  require: *status
- name: stores
  match: {methods: [GET], path: /api/v1/stores}
  require: *status
- name: metrics
  match: {methods: [GET], path: /metrics}
  require: [{<<: *server, subresource: metrics}]
- name: remote-write
  match: {methods: [POST], path: /api/v1/write}
  require: &write [{<<: *server, verb: create, subresource: write}]
- name: otlp
  match: {methods: [POST], path: /api/v1/otlp/v1/metrics}
  require: *write
- name: admin
  match: {path: "/api/v1/admin/{rest...}"}
  require: &admin [{<<: *server, verb: update, subresource: admin}]
- name: reload
  match: {path: /-/reload}
  require: *admin
- name: quit
  match: {path: /-/quit}
  require: *admin
- name: debug
  match: {path: "/debug/{rest...}"}
  require: *admin
