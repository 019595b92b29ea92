# Helm values for istiod. For istioctl, put meshConfig under an IstioOperator's spec.
meshConfig:
  pathNormalization:
    # Not DECODE_AND_MERGE_SLASHES: an encoded slash should reach the check, which refuses it.
    normalization: MERGE_SLASHES
  extensionProviders:
  - name: kube-extauthz
    envoyExtAuthzGrpc:
      # The chart deploys it, with values.yaml.
      service: kube-extauthz-mesh.kube-extauthz.svc.cluster.local
      port: 9191
      # The default is ten minutes.
      timeout: 0.5s
      failOpen: false
      statusOnError: "503"
