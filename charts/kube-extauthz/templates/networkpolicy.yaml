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
  {{- $listed := .Values.networkPolicy }}
  {{- $ports := dict "grpc" $listed.proxies "admin" (concat $listed.monitoring $listed.backends) }}
  {{- if .Values.review.tlsSecret }}{{ $ports = set $ports "review" $listed.backends }}{{ end }}
  {{- range $port, $peers := $ports }}
  {{- if $peers }}{{ $rules = append $rules (dict "ports" (list (dict "port" $port "protocol" "TCP")) "from" $peers) }}{{ end }}
  {{- end }}
  {{- with $rules }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
