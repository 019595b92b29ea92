# Loki with auth_enabled, which confines a request to the tenants in its
# X-Scope-OrgID. See docs/presets.md.
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
parameters:
  # The namespace that stands for a tenant. It must use this header.
  namespace: "{header.x-scope-orgid}"
  apiGroup: loki.grafana.com
routes:
- name: ready
  match: {methods: [GET], path: /ready}
  public: true

# A query is a read, whatever its method.
- &query
  name: query
  match: {methods: [GET, POST], path: /loki/api/v1/query}
  require: [&tenant {verb: get, apiGroup: "{param.apiGroup}", resource: logs, namespace: "{param.namespace}"}]
  split: {header.x-scope-orgid: "|"}
  # Loki's own rule for a tenant's name. It would cut one at a colon, and read payroll:a=b as payroll.
  admit: {header.x-scope-orgid: '\.{0,149}[\w!*''()-][\w!*''().-]{0,149}'}
  # Loki takes the tenant from the header alone, and its clients compress what they push.
  form: ignore
  setHeaders: {x-scope-orgid: "{header.x-scope-orgid}"}
- {<<: *query, name: query-range, match: {methods: [GET, POST], path: /loki/api/v1/query_range}}
- {<<: *query, name: tail, match: {methods: [GET, POST], path: /loki/api/v1/tail}}
- {<<: *query, name: series, match: {methods: [GET, POST], path: /loki/api/v1/series}}
- {<<: *query, name: labels, match: {methods: [GET, POST], path: /loki/api/v1/labels}}
- {<<: *query, name: label, match: {methods: [GET, POST], path: /loki/api/v1/label}}
- {<<: *query, name: label-values, match: {methods: [GET, POST], path: "/loki/api/v1/label/{label}/values"}}
- {<<: *query, name: stats, match: {methods: [GET, POST], path: /loki/api/v1/index/stats}}
- {<<: *query, name: shards, match: {methods: [GET, POST], path: /loki/api/v1/index/shards}}
- {<<: *query, name: volume, match: {methods: [GET, POST], path: /loki/api/v1/index/volume}}
- {<<: *query, name: volume-range, match: {methods: [GET, POST], path: /loki/api/v1/index/volume_range}}
- {<<: *query, name: patterns, match: {methods: [GET, POST], path: /loki/api/v1/patterns}}
- {<<: *query, name: detected-labels, match: {methods: [GET, POST], path: /loki/api/v1/detected_labels}}
- {<<: *query, name: detected-fields, match: {methods: [GET, POST], path: /loki/api/v1/detected_fields}}
- {<<: *query, name: detected-values, match: {methods: [GET, POST], path: "/loki/api/v1/detected_field/{field}/values"}}
# Whoever may query a tenant may learn its limits, as Grafana's Logs Drilldown does.
- {<<: *query, name: drilldown-limits, match: {methods: [GET], path: /loki/api/v1/drilldown-limits}}
- {<<: *query, name: tenant-limits, match: {methods: [GET], path: /config/tenant/v1/limits}}

# These take only the handling of the header from the query route.
- <<: *query
  name: push
  match: {methods: [POST], path: /loki/api/v1/push}
  require: [{<<: *tenant, verb: create}]
- <<: *query
  name: otlp
  match: {methods: [POST], path: /otlp/v1/logs}
  require: [{<<: *tenant, verb: create}]
- <<: *query
  name: rules
  match: {methods: [GET], path: "/loki/api/v1/rules/{rest...}"}
  require: [{<<: *tenant, resource: rules}]
- <<: *query
  name: rule-states
  match: {methods: [GET], path: /prometheus/api/v1/rules}
  require: [{<<: *tenant, resource: rules}]
- <<: *query
  name: alerts
  match: {methods: [GET], path: /prometheus/api/v1/alerts}
  require: [{<<: *tenant, resource: rules}]
# One call creates or replaces a group, and a rule runs queries.
- <<: *query
  name: set-rules
  match: {methods: [POST], path: "/loki/api/v1/rules/{file}"}
  require: [{<<: *tenant, verb: create, resource: rules}, {<<: *tenant, verb: update, resource: rules}, {<<: *tenant, verb: get}]
- <<: *query
  name: delete-rules
  match: {methods: [DELETE], path: "/loki/api/v1/rules/{rest...}"}
  require: [{<<: *tenant, verb: delete, resource: rules}]
- <<: *query
  name: deletions
  match: {methods: [GET], path: /loki/api/v1/delete}
  require: [{<<: *tenant, resource: deletions}]
- <<: *query
  name: request-deletion
  match: {methods: [POST, PUT], path: /loki/api/v1/delete}
  require: [{<<: *tenant, verb: create, resource: deletions}]
- <<: *query
  name: cancel-deletion
  match: {methods: [DELETE], path: /loki/api/v1/delete}
  require: [{<<: *tenant, verb: delete, resource: deletions}]

# From here on no check has a namespace, since these endpoints ignore the tenant.
- name: buildinfo
  match: {methods: [GET], path: /loki/api/v1/status/buildinfo}
  require: [&server {verb: get, apiGroup: "{param.apiGroup}", resource: servers, subresource: buildinfo}]
- name: format-query
  match: {methods: [GET, POST], path: /loki/api/v1/format_query}
  require: [{<<: *server, subresource: syntax}]
- name: config
  match: {methods: [GET], path: /config}
  require: &status [{<<: *server, subresource: status}]
- name: services
  match: {methods: [GET], path: /services}
  require: *status
- name: metrics
  match: {methods: [GET], path: /metrics}
  require: [{<<: *server, subresource: metrics}]
# No method counts as a read here, where even a GET may flush or stop an ingester.
- name: flush
  match: {path: /flush}
  require: &admin [{<<: *server, verb: update, subresource: admin}]
- name: ingester
  match: {path: "/ingester/{rest...}"}
  require: *admin
- name: log-level
  match: {path: /log_level}
  require: *admin
- {name: ring, match: {path: /ring}, require: *admin}
- {name: partition-ring, match: {path: /partition-ring}, require: *admin}
- {name: compactor-ring, match: {path: /compactor/ring}, require: *admin}
- {name: dataobj-consumer-ring, match: {path: /dataobj-consumer/ring}, require: *admin}
- {name: dataobj-consumer-partition-ring, match: {path: /dataobj-consumer/partition-ring}, require: *admin}
- {name: distributor-ring, match: {path: /distributor/ring}, require: *admin}
- {name: indexgateway-ring, match: {path: /indexgateway/ring}, require: *admin}
- {name: ingest-limits-ring, match: {path: /ingest-limits/ring}, require: *admin}
- {name: ingest-limits-frontend-ring, match: {path: /ingest-limits-frontend/ring}, require: *admin}
- {name: pattern-ring, match: {path: /pattern/ring}, require: *admin}
- {name: ruler-ring, match: {path: /ruler/ring}, require: *admin}
- {name: scheduler-ring, match: {path: /scheduler/ring}, require: *admin}
- {name: ui-ring, match: {path: /ui/ring}, require: *admin}
- {name: memberlist, match: {path: /memberlist}, require: *admin}
