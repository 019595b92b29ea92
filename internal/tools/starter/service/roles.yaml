# A role says what may be done. Its verbs are HTTP methods in lower case, and a WebSocket counts as a get.
# "/*" is every path. To limit a role to some, list them: ["/api/todos", "/api/todos/*"].
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules:
- nonResourceURLs: ["/*"]
  verbs: [get, head, options]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: writer}
rules:
- nonResourceURLs: ["/*"]
  verbs: [get, head, options, post, put, patch, delete]
