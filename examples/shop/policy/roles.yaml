apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: shop.example.com-reader}
rules:
- apiGroups: [shop.example.com]
  resources: [orders]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: shop.example.com-writer}
rules:
- apiGroups: [shop.example.com]
  resources: [orders]
  verbs: [get, list, create, delete]
- apiGroups: [shop.example.com]
  resources: [orders/refund]
  verbs: [create]
