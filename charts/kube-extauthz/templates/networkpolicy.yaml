{{- if .Values.networkPolicy.enabled }}
# Whoever reaches the gRPC port is believed to be Envoy. Egress is open, for issuers, webhooks and the cluster's API.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "kube-extauthz.name" . }}
  {{- include "kube-extauthz.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kube-extauthz.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would admit everyone, so such a port gets none. */}}
  {{- $rules := list }}
  {{- range $port, $peers := dict "grpc" .Values.networkPolicy.proxies "admin" .Values.networkPolicy.monitoring }}
  {{- if $peers }}{{ $rules = append $rules (dict "ports" (list (dict "port" $port "protocol" "TCP")) "from" $peers) }}{{ end }}
  {{- end }}
  {{- with $rules }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
