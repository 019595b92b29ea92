# yaml-language-server: $schema=schemas/routemap.json
# The first route that matches decides. A request that matches none is refused.
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- name: health
  match: {methods: [GET], path: /healthz}
  public: true

# With no verb given, GET is list and POST is create...
- name: notes
  match: {methods: [GET, POST], path: "/v1/teams/{team}/notes"}
  require:
  - {apiGroup: example.com, resource: notes, namespace: "{team}"}

# ...and with a name, GET is get, PUT is update and DELETE is delete.
- name: note
  match: {methods: [GET, PUT, DELETE], path: "/v1/teams/{team}/notes/{id}"}
  require:
  - {apiGroup: example.com, resource: notes, namespace: "{team}", name: "{id}"}
