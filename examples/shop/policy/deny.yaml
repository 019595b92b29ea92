# The writer role allows refunds. This takes them back from all but managers.
apiVersion: kube-extauthz.github.io/v1
kind: DenyRule
metadata: {name: refunds}
spec:
  subjects: [{kind: Group, name: system:authenticated}]
  exceptSubjects: [{kind: Group, name: managers}]
  rules: [{apiGroups: [shop.example.com], resources: [orders/refund], verbs: [create]}]
  message: only a manager may refund an order
