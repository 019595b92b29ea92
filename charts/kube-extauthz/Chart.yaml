apiVersion: v2
name: kube-extauthz
description: Kubernetes authorization for anything behind Envoy, as replicas that several proxies share
type: application
version: 0.1.0
# The CRDs' rules use CEL's CIDR library.
kubeVersion: ">=1.31.0-0"
