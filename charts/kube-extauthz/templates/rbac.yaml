apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "kube-extauthz.name" . }}
  {{- include "kube-extauthz.metadata" . | nindent 2 }}
automountServiceAccountToken: false
{{- if .Values.cluster.enabled }}
{{- $role := printf "kube-extauthz:%s:%s" .Release.Namespace .Release.Name }}
---
# The chart's only role. None adds to admin or edit, so who may write a Grant is for you to say.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "kube-extauthz.labels" . | nindent 4 }}
rules:
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings, clusterroles, rolebindings, roles], verbs: [list, watch]}
{{- if .Values.cluster.crds }}
- {apiGroups: [kube-extauthz.github.io], resources: [denyrules, grants, routemaps, teams], verbs: [list, watch]}
{{- end }}
{{- if has "Node" .Values.authorizationModes }}
- {apiGroups: [""], resources: [persistentvolumes, pods], verbs: [list, watch]}
- {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
{{- if and .Values.emulatedVersion (semverCompare ">=1.37" .Values.emulatedVersion) }}
- {apiGroups: [certificates.k8s.io], resources: [podcertificaterequests], verbs: [list, watch]}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "kube-extauthz.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
- {kind: ServiceAccount, name: {{ include "kube-extauthz.name" . }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
