{{- include "kube-extauthz.check" .Values }}
{{- $volumes := include "kube-extauthz.volumes" .Values | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "kube-extauthz.name" . }}
  {{- include "kube-extauthz.metadata" . | nindent 2 }}
spec:
  {{- /* Otherwise the autoscaler sets them, and an upgrade must not undo that. */}}
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "kube-extauthz.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "kube-extauthz.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "kube-extauthz.name" . }}
      automountServiceAccountToken: {{ or .Values.cluster.enabled (include "kube-extauthz.given" (list .Values "--service-account-in-cluster")) | empty | not }}
      # A Service's variables could be taken for KUBE_EXTAUTHZ_* flags.
      enableServiceLinks: false
      # The shutdown delay, and the longest that draining and flushing can take.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 40 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "kube-extauthz.selector" . | nindent 12 }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" "initContainers" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      containers:
      - name: kube-extauthz
        {{- with .Values.image }}
        {{- $repository := required "no image is published: build one, and set image.repository" .repository }}
        image: {{ empty .digest | ternary (printf "%s:%s" $repository .tag) (printf "%s@%s" $repository .digest) | quote }}
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        args:
        {{- include "kube-extauthz.args" .Values | nindent 8 }}
        {{- with .Values.extraEnv }}
        env: {{ toJson . }}
        {{- end }}
        ports:
        - {name: grpc, containerPort: 9191}
        - {name: admin, containerPort: 9192}
        {{- if .Values.review.tlsSecret }}
        - {name: review, containerPort: 9443}
        {{- end }}
        readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 2}
        # It answers during the first load too, so no startup probe is needed.
        livenessProbe: {httpGet: {path: /livez, port: admin}, periodSeconds: 10}
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        {{- if or $volumes .Values.extraVolumeMounts }}
        # Never with subPath, which does not follow updates.
        volumeMounts:
        {{- range $name, $volume := $volumes }}
        - {name: {{ $name }}, mountPath: /etc/kube-extauthz/{{ $volume.path }}, readOnly: true}
        {{- end }}
        {{- range .Values.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
      {{- if or $volumes .Values.extraVolumes }}
      volumes:
      {{- range $name, $volume := $volumes }}
      - {{ set $volume.source "name" $name | toJson }}
      {{- end }}
      {{- range .Values.extraVolumes }}
      - {{ toJson . }}
      {{- end }}
      {{- end }}
