# Kept out of policy/: the module's demo adds it to end an open watch.
apiVersion: kube-extauthz.github.io/v1
kind: DenyRule
metadata: {name: suspension}
spec:
  subjects: [{kind: User, name: developer}]
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]
  message: this account is suspended
