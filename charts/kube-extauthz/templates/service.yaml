apiVersion: v1
kind: Service
metadata:
  name: {{ include "kube-extauthz.name" . }}
  {{- include "kube-extauthz.metadata" . | nindent 2 }}
spec:
  # Headless, so that Envoy balances checks. One virtual address would pin each connection to a pod.
  clusterIP: None
  selector:
    {{- include "kube-extauthz.selector" . | nindent 4 }}
  ports:
  - {name: grpc, port: 9191, targetPort: grpc{{ if not .Values.review.tlsSecret }}, appProtocol: kubernetes.io/h2c{{ end }}}
  - {name: admin, port: 9192, targetPort: admin}
  {{- if .Values.review.tlsSecret }}
  - {name: review, port: 9443, targetPort: review, appProtocol: https}
  {{- end }}
{{- if .Values.service.mesh }}
---
# For a headless Service, Istio sends traffic to the address that the client dialled, and a check has none.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "kube-extauthz.name" . }}-mesh
  {{- include "kube-extauthz.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "kube-extauthz.selector" . | nindent 4 }}
  ports:
  - {name: grpc, port: 9191, targetPort: grpc, appProtocol: grpc}
{{- end }}
