# All that --policy-in-cluster or --policy-kubeconfig needs. See docs/cluster.md.
apiVersion: v1
kind: Namespace
metadata: {name: kube-extauthz}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-extauthz, namespace: kube-extauthz}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-extauthz-reader}
rules:
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterrolebindings, clusterroles, rolebindings, roles]
  verbs: [list, watch]
# The rest is for the Node mode alone. Remove it if you can: it shows every pod's spec.
- apiGroups: [""]
  resources: [persistentvolumes, pods]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [list, watch]
# Only from --emulated-version=1.37.
- apiGroups: [certificates.k8s.io]
  resources: [podcertificaterequests]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-extauthz-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-extauthz-reader}
subjects:
- {kind: ServiceAccount, name: kube-extauthz, namespace: kube-extauthz}
