# An application with Envoy and kube-extauthz in its pod. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../../envoy, ../policy, deployment.yaml, service.yaml, network.yaml]
images:
# No image is published: build one, and name it here.
- {name: kube-extauthz, newName: registry.example.com/kube-extauthz, newTag: dev}
