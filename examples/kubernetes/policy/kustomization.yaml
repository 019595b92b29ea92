# The policy of the sidecar, which the chart can mount too. Its name stays the same, so a change reloads with no restart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
- name: kube-extauthz-policy
  files: [rbac.yaml]
  options: {disableNameSuffixHash: true}
