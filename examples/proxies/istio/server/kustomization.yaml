# The replicas of examples/kubernetes/replicated, where ../mesh.yaml looks for them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-extauthz
resources: [../../../kubernetes/replicated, network.yaml]
