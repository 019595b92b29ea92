apiVersion: kube-extauthz.github.io/v1
kind: Team
metadata: {name: pay}
spec: {namespaces: [pay, "pay-*"], hosts: [pay.example.com], maxRole: most}
---
apiVersion: kube-extauthz.github.io/v1
kind: Team
metadata: {name: search}
spec: {namespaces: [search], hosts: [search.example.com]}
