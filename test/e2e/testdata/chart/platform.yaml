# What a platform team applies, once the chart is installed.
apiVersion: kube-extauthz.github.io/v1
kind: Team
metadata: {name: payments}
spec: {namespaces: [payments], hosts: [pay.example.com], maxRole: orders-admin}
---
apiVersion: kube-extauthz.github.io/v1
kind: Team
metadata: {name: search}
spec: {namespaces: [search], hosts: [search.example.com], maxRole: orders-admin}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: orders-admin}
rules:
- {apiGroups: [shop.example.com], resources: [orders], verbs: [get, list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: orders-reader}
rules:
- {apiGroups: [shop.example.com], resources: [orders], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: policy-author, namespace: payments}
rules:
- {apiGroups: [kube-extauthz.github.io], resources: [grants, denyrules, routemaps], verbs: [get, list, watch, create, update, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: policy-author, namespace: payments}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: policy-author}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: ann}]
