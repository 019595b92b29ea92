{{- define "kube-extauthz.name" -}}
{{ contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 53 | trimSuffix "-" }}
{{- end }}

{{- define "kube-extauthz.selector" -}}
app.kubernetes.io/name: kube-extauthz
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kube-extauthz.labels" -}}
{{ include "kube-extauthz.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- /* It ends with the labels, so that a caller can add to them. */}}
{{- define "kube-extauthz.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kube-extauthz.labels" . | nindent 2 }}
{{- end }}
