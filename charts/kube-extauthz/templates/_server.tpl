{{- /* A value that would have no effect is an error: its author expects some policy to apply. */}}
{{- define "kube-extauthz.check" }}
{{- $paths := or .policy.path .routes.path .teams.path }}
{{- if and $paths (not .volume) }}{{ fail "policy.path, routes.path and teams.path are within a volume: set volume" }}{{ end }}
{{- if and .volume (not $paths) }}{{ fail "nothing reads the volume: set policy.path, routes.path or teams.path" }}{{ end }}
{{- if and .teams.path .teams.configMaps }}{{ fail "give teams.path or teams.configMaps, not both" }}{{ end }}
{{- if and (or .cluster.crds .cluster.bindingSelector) (not .cluster.enabled) }}{{ fail "cluster.crds and cluster.bindingSelector need cluster.enabled" }}{{ end }}
{{- if and .cluster.rootNamespace (not .cluster.crds) }}{{ fail "cluster.rootNamespace needs cluster.crds" }}{{ end }}
{{- if ne (empty .identityToken.secret) (empty .identityToken.issuer) }}{{ fail "identityToken.secret and identityToken.issuer need each other" }}{{ end }}
{{- if and .autoscaling.enabled (gt (int .replicas) (int .autoscaling.maxReplicas)) }}{{ fail "replicas is above autoscaling.maxReplicas" }}{{ end }}
{{- end }}

{{- /* Takes the values and a flag. It is empty unless extraArgs has that flag. */}}
{{- define "kube-extauthz.given" }}
{{- range (first .).extraArgs }}{{ if eq (splitList "=" . | first) (last $) }}true{{ end }}{{ end }}
{{- end }}

{{- define "kube-extauthz.args" -}}
- serve
- --grpc-addr=:9191
- --admin-addr=:9192
- --shutdown-delay-duration={{ .shutdownDelaySeconds }}s
{{- if not (include "kube-extauthz.given" (list . "--authorization-config")) }}
- --authorization-mode={{ join "," .authorizationModes }}
{{- end }}
{{- with .emulatedVersion }}
- --emulated-version={{ . }}
{{- end }}
{{- range $flag, $source := pick . "policy" "routes" }}
{{- range $source.configMaps }}
- --{{ $flag }}=/etc/kube-extauthz/{{ $flag }}/{{ . }}
{{- end }}
{{- end }}
{{- if .teams.configMaps }}
- --teams=/etc/kube-extauthz/teams
{{- end }}
{{- range $flag, $source := pick . "policy" "routes" "teams" }}
{{- with $source.path }}
- {{ printf "--%s=/etc/kube-extauthz/files/%s" $flag . | quote }}
{{- end }}
{{- end }}
{{- if .tokens.secret }}
- --token-auth-file=/etc/kube-extauthz/tokens/tokens.csv
{{- end }}
{{- if .identityToken.secret }}
- --identity-token-key=/etc/kube-extauthz/identity/identity.key
- {{ printf "--identity-token-issuer=%s" .identityToken.issuer | quote }}
{{- end }}
{{- if .review.tlsSecret }}
- --review-addr=:9443
- --tls-cert-file=/etc/kube-extauthz/tls/tls.crt
- --tls-private-key-file=/etc/kube-extauthz/tls/tls.key
{{- end }}
{{- if .cluster.enabled }}
- --policy-in-cluster
- --policy-max-staleness={{ .cluster.maxStaleness }}
{{- end }}
{{- with .cluster.bindingSelector }}
- {{ printf "--policy-binding-selector=%s" . | quote }}
{{- end }}
{{- if .cluster.crds }}
- --policy-crds
{{- end }}
{{- with .cluster.rootNamespace }}
- --policy-root-namespace={{ . }}
{{- end }}
{{- range .extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{- /* Each volume of ours, by its name. No ConfigMap is optional: a missing one may have held deny rules. */}}
{{- define "kube-extauthz.volumes" }}
{{- range $flag, $source := pick . "policy" "routes" }}
{{- range $i, $name := $source.configMaps }}
{{ $flag }}-{{ $i }}: {path: {{ $flag }}/{{ $name }}, source: {configMap: {name: {{ quote $name }}}}}
{{- end }}
{{- end }}
{{- range $i, $team := keys .teams.configMaps | sortAlpha }}
team-{{ $i }}: {path: teams/{{ $team }}, source: {configMap: {name: {{ get $.teams.configMaps $team | quote }}}}}
{{- end }}
{{- with .volume }}
files: {path: files, source: {{ toJson . }}}
{{- end }}
{{- range $name, $secret := dict "tokens" .tokens.secret "identity" .identityToken.secret "tls" .review.tlsSecret }}
{{- if $secret }}
{{ $name }}: {path: {{ $name }}, source: {secret: {secretName: {{ quote $secret }}, defaultMode: 0440}}}
{{- end }}
{{- end }}
{{- end }}
