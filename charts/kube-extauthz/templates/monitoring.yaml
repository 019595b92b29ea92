{{- if .Values.monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "kube-extauthz.name" . }}
  {{- include "kube-extauthz.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "kube-extauthz.selector" . | nindent 6 }}
  podMetricsEndpoints:
  - {port: admin, path: /metrics}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "kube-extauthz.name" . }}
  {{- include "kube-extauthz.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- (fromYaml .Values.monitoring.alerts).groups | required "monitoring.alerts is no file of rules: give it with --set-file" | toYaml | nindent 4 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kube-extauthz.name" . }}-dashboard
  {{- include "kube-extauthz.metadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  kube-extauthz.json: {{ toJson .Values.monitoring.dashboard }}
{{- end }}
