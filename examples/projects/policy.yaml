apiVersion: kube-extauthz.github.io/v1
kind: Grant
metadata: {name: staff-have-the-page}
spec:
  subjects: [{kind: Group, name: staff}]
  namespaces: ["*"]
  rules: [{apiGroups: [example.com], resources: [pages], verbs: [get]}]
---
apiVersion: kube-extauthz.github.io/v1
kind: Grant
metadata: {name: ann-runs-acme}
spec:
  subjects: [{kind: User, name: ann}]
  namespaces: [acme]
  rules: [{apiGroups: [example.com], resources: [projects], verbs: [get, rename, deploy, delete]}]
---
apiVersion: kube-extauthz.github.io/v1
kind: DenyRule
metadata: {name: billing-stays}
spec:
  subjects: [{kind: Group, name: system:authenticated}]
  namespaces: [acme]
  rules: [{apiGroups: [example.com], resources: [projects], resourceNames: [billing], verbs: [delete]}]
  message: billing cannot be deleted
---
apiVersion: kube-extauthz.github.io/v1
kind: Grant
metadata: {name: bob-sees-the-site}
spec:
  subjects: [{kind: User, name: bob}]
  namespaces: [acme]
  names: [web]
  rules: [{apiGroups: [example.com], resources: [projects], verbs: [get]}]
---
apiVersion: kube-extauthz.github.io/v1
kind: Grant
metadata: {name: bob-deploys-from-the-office}
spec:
  subjects: [{kind: User, name: bob}]
  namespaces: [globex]
  sourceRanges: [10.0.0.0/8]
  rules: [{apiGroups: [example.com], resources: [projects], verbs: [get, deploy]}]
---
apiVersion: kube-extauthz.github.io/v1
kind: Grant
metadata: {name: cat-sees-every-site}
spec:
  subjects: [{kind: User, name: cat}]
  namespaces: ["*"]
  names: ["web*"]
  rules: [{apiGroups: [example.com], resources: [projects], verbs: [get]}]
