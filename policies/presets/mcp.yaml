# A server of the Model Context Protocol, over Streamable HTTP: revisions 2025-03-26
# to 2026-07-28. The proxy must send bodies. See docs/presets.md.
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
parameters:
  # With a namespace for each server, a RoleBinding gives access to that server alone.
  namespace: ""
  apiGroup: mcp
routes:
- &message
  name: call-tool
  # Selecting on the name lets a route before this one claim it, for one tool.
  match: &post {methods: [POST], path: /mcp, body: {method: tools/call, params.name: "{name...}"}}
  protocol: mcp
  require: [{<<: &scope {apiGroup: "{param.apiGroup}", namespace: "{param.namespace}"}, verb: call, resource: tools, name: "{name}"}]
- <<: *message
  name: get-prompt
  match: {<<: *post, body: {method: prompts/get, params.name: "{name...}"}}
  require: [&prompt {<<: *scope, verb: get, resource: prompts, name: "{name}"}]
- <<: *message
  name: read-resource
  match: {<<: *post, body: {method: resources/read}}
  require: [&resource {<<: *scope, verb: get, resource: resources, name: "{body.params.uri}"}]

# In the module, a caller without "list" gets what it may use.
- <<: *message
  name: list-tools
  match: {<<: *post, body: {method: tools/list}}
  require: [{<<: *scope, verb: list, resource: tools}]
  filter: {items: result.tools, keep: [{<<: *scope, verb: call, resource: tools, name: "{item.name}"}], pass: &paging [result.nextCursor, result.resultType]}
- <<: *message
  name: list-prompts
  match: {<<: *post, body: {method: prompts/list}}
  require: [{<<: *scope, verb: list, resource: prompts}]
  filter: {items: result.prompts, keep: [{<<: *prompt, name: "{item.name}"}], pass: *paging}
- <<: *message
  name: list-resources
  match: {<<: *post, body: {method: resources/list}}
  require: &listResources [{<<: *scope, verb: list, resource: resources}]
  filter: {items: result.resources, keep: [{<<: *resource, name: "{item.uri}"}], pass: *paging}
- <<: *message
  name: list-templates
  match: {<<: *post, body: {method: resources/templates/list}}
  require: *listResources
  filter: {items: result.resourceTemplates, keep: [{<<: *resource, name: "{item.uriTemplate}"}], pass: *paging}

# These tell something about one prompt or resource, so they need what reading it needs.
- {<<: *message, name: subscribe, match: {<<: *post, body: {method: resources/subscribe}}, require: [*resource]}
- <<: *message
  name: listen-to-tasks-and-resources
  match:
    <<: *post
    body: {method: subscriptions/listen, params.notifications.resourceSubscriptions: "{uri...}", params.notifications.taskIds: "{id...}"}
  require:
  - &connect {<<: *scope, verb: connect, resource: servers}
  - &task {<<: *scope, verb: get, resource: tasks}
  - {<<: *resource, name: "{uri}"}
- <<: *message
  name: listen-to-resources
  match: {<<: *post, body: {method: subscriptions/listen, params.notifications.resourceSubscriptions: "{uri...}"}}
  require: [*connect, {<<: *resource, name: "{uri}"}]
- <<: *message
  name: complete-prompt
  match: {<<: *post, body: {method: completion/complete, params.ref.type: ref/prompt}}
  require: [{<<: *prompt, name: "{body.params.ref.name}"}]
- <<: *message
  name: complete-resource
  match: {<<: *post, body: {method: completion/complete, params.ref.type: ref/resource}}
  require: [{<<: *resource, name: "{body.params.ref.uri}"}]

# A task's id is random, so no role could name it. The server must keep callers to their own tasks.
- {<<: *message, name: get-task, match: {<<: *post, body: {method: tasks/get}}, require: [*task]}
# A task's notifications carry its result.
- {<<: *message, name: listen-to-tasks, match: {<<: *post, body: {method: subscriptions/listen, params.notifications.taskIds: "{id...}"}}, require: [*connect, *task]}
- {<<: *message, name: task-result, match: {<<: *post, body: {method: tasks/result}}, require: [*task]}
- {<<: *message, name: list-tasks, match: {<<: *post, body: {method: tasks/list}}, require: [{<<: *task, verb: list}]}
- {<<: *message, name: update-task, match: {<<: *post, body: {method: tasks/update}}, require: [{<<: *task, verb: update}]}
- {<<: *message, name: cancel-task, match: {<<: *post, body: {method: tasks/cancel}}, require: [{<<: *task, verb: delete}]}

# Skills and directories tell about resources, so what denies those must hold here too.
# Each also needs a permission of its own, so that a role for resources alone does not reach it.
- <<: *message
  name: list-skills
  match: {<<: *post, body: {method: skills/list}}
  require: [{<<: *scope, verb: list, resource: skills}, &allResources {<<: *scope, verb: list, resource: resources}]
- <<: *message
  name: get-skill
  match: {<<: *post, body: {method: skills/get}}
  require: [{<<: *resource, resource: skills}, *resource]
- <<: *message
  name: read-directory
  match: {<<: *post, body: {method: resources/directory/read}}
  require: [{<<: *resource, resource: directories}, *allResources]

# These are not called "events", which roles for Kubernetes grant in every API group.
- {<<: *message, name: list-events, match: {<<: *post, body: {method: events/list}}, require: [{<<: *scope, verb: list, resource: eventtypes}]}
- &receive
  <<: *message
  name: poll-events
  match: {<<: *post, body: {method: events/poll, params.name: "{name...}"}}
  require: [&event {<<: *scope, verb: receive, resource: eventtypes, name: "{name}"}]
- {<<: *receive, name: stream-events, match: {<<: *post, body: {method: events/stream, params.name: "{name...}"}}}
# The server then posts to a URL of the caller's choice, which no later check can stop.
- <<: *message
  name: subscribe-to-events
  match: {<<: *post, body: {method: events/subscribe, params.name: "{name...}"}}
  require: [*event, &webhook {<<: *event, verb: subscribe}]
- {<<: *message, name: unsubscribe-from-events, match: {<<: *post, body: {method: events/unsubscribe, params.name: "{name...}"}}, require: [*webhook]}

# The rest only opens or keeps a session.
- &session {<<: *message, name: initialize, match: {<<: *post, body: {method: initialize}}, require: [*connect]}
- {<<: *session, name: discover, match: {<<: *post, body: {method: server/discover}}}
- {<<: *session, name: ping, match: {<<: *post, body: {method: ping}}}
- {<<: *session, name: listen, match: {<<: *post, body: {method: subscriptions/listen}}}
- {<<: *session, name: unsubscribe, match: {<<: *post, body: {method: resources/unsubscribe}}}
- {<<: *session, name: set-log-level, match: {<<: *post, body: {method: logging/setLevel}}}
- {<<: *session, name: notify, match: {<<: *post, body: {method: "notifications/{kind}/{more...}"}}}
# The routes above claim "method", so only a message without one gets here.
- {<<: *session, name: reply, match: {methods: [POST], path: /mcp}}
- {<<: *session, name: stream, match: {methods: [GET, DELETE], path: /mcp}}
