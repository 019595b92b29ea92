apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ann, namespace: pay}
roleRef: {kind: ClusterRole, name: reader}
subjects: [{kind: User, name: ann}]
