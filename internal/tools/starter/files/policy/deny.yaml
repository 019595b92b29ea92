# yaml-language-server: $schema=../schemas/denyrule.json
# A deny rule refuses what a binding would allow.
apiVersion: kube-extauthz.github.io/v1
kind: DenyRule
metadata: {name: keep-the-charter}
spec:
  subjects: [{kind: Group, name: "system:authenticated"}]
  rules:
  - {apiGroups: [example.com], resources: [notes], resourceNames: [charter], verbs: [delete, deletecollection]}
  message: a team's charter cannot be deleted
