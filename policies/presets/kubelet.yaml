# The kubelet's API, mapped as kubelet 1.34 maps it. See docs/presets.md.
# A line that starts like "#1.37+" is in force from that --emulated-version. In a copy of this file it is only a comment.
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
parameters:
  # Without a name, only a grant for every node matches.
  node: ""
routes:
# Stricter than the kubelet: as a WebSocket upgrade, a GET here does what a POST does.
- name: exec
  match: {methods: [GET], path: "/exec/{rest...}"}
  require: &stream
  - &get {verb: get, version: v1, resource: nodes, subresource: proxy, name: "{param.node}"}
  - {<<: *get, verb: create}
- name: attach
  match: {methods: [GET], path: "/attach/{rest...}"}
  require: *stream
- name: port-forward
  match: {methods: [GET], path: "/portForward/{rest...}"}
  require: *stream
- name: run
  match: {methods: [GET], path: "/run/{rest...}"}
  require: *stream

# A GET names its verb, which for a node without a name would otherwise be list.
- name: get-stats
  match: {methods: [GET], path: "/stats/{rest...}"}
  require: [{<<: *get, subresource: stats}]
- name: get-metrics
  match: {methods: [GET], path: "/metrics/{rest...}"}
  require: [{<<: *get, subresource: metrics}]
- name: get-logs
  match: {methods: [GET], path: "/logs/{rest...}"}
  require: [{<<: *get, subresource: log}]
- name: get-checkpoint
  match: {methods: [GET], path: "/checkpoint/{rest...}"}
  require: [{<<: *get, subresource: checkpoint}]
- name: get-statusz
  match: {methods: [GET], path: "/statusz/{rest...}"}
  require: [{<<: *get, subresource: statusz}]
- name: get-flagz
  match: {methods: [GET], path: "/flagz/{rest...}"}
  require: [{<<: *get, subresource: configz}]
- name: get-pods
  match: {methods: [GET], path: "/pods/{rest...}"}
  requireAny: [{<<: *get, subresource: pods}, *get]
- name: get-runningpods
  match: {methods: [GET], path: "/runningpods/{rest...}"}
  requireAny: [{<<: *get, subresource: pods}, *get]
#1.37+ - name: get-allocatedpods
#1.37+   match: {methods: [GET], path: "/allocatedPods/{rest...}"}
#1.37+   requireAny: [{<<: *get, subresource: pods}, *get]
- name: get-healthz
  match: {methods: [GET], path: "/healthz/{rest...}"}
  requireAny: [{<<: *get, subresource: healthz}, *get]
- name: get-configz
  match: {methods: [GET], path: "/configz/{rest...}"}
  requireAny: [{<<: *get, subresource: configz}, *get]
- name: get-proxy
  match: {methods: [GET], path: "/{rest...}"}
  require: [*get]
  caseSensitive: true

# Any other method gives the verb.
- name: stats
  match: {path: "/stats/{rest...}"}
  require: [&node {version: v1, resource: nodes, subresource: stats, name: "{param.node}"}]
- name: metrics
  match: {path: "/metrics/{rest...}"}
  require: [{<<: *node, subresource: metrics}]
- name: logs
  match: {path: "/logs/{rest...}"}
  require: [{<<: *node, subresource: log}]
- name: checkpoint
  match: {path: "/checkpoint/{rest...}"}
  require: [{<<: *node, subresource: checkpoint}]
- name: statusz
  match: {path: "/statusz/{rest...}"}
  require: [{<<: *node, subresource: statusz}]
- name: flagz
  match: {path: "/flagz/{rest...}"}
  require: [{<<: *node, subresource: configz}]
- name: pods
  match: {path: "/pods/{rest...}"}
  requireAny: [{<<: *node, subresource: pods}, {<<: *node, subresource: proxy}]
- name: runningpods
  match: {path: "/runningpods/{rest...}"}
  requireAny: [{<<: *node, subresource: pods}, {<<: *node, subresource: proxy}]
#1.37+ - name: allocatedpods
#1.37+   match: {path: "/allocatedPods/{rest...}"}
#1.37+   requireAny: [{<<: *node, subresource: pods}, {<<: *node, subresource: proxy}]
- name: healthz
  match: {path: "/healthz/{rest...}"}
  requireAny: [{<<: *node, subresource: healthz}, {<<: *node, subresource: proxy}]
- name: configz
  match: {path: "/configz/{rest...}"}
  requireAny: [{<<: *node, subresource: configz}, {<<: *node, subresource: proxy}]
- name: proxy
  match: {path: "/{rest...}"}
  require: [{<<: *node, subresource: proxy}]
  caseSensitive: true
