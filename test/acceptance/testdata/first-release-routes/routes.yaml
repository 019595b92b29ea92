apiVersion: kube-extauthz/v1
kind: RouteMap
routes:
- {preset: mcp}
- {name: search, match: {path: /search}, require: [{verb: list, resource: orders, namespace: "{query.filter[tenant]}"}]}
- {name: move, match: {path: /files, query: {mv.from: "/{from}"}}, require: [{verb: delete, resource: files, name: "{from}"}]}
- {name: upload, match: {path: /files}, require: [{verb: create, resource: files}]}
