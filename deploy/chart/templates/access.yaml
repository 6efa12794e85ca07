{{- /* What the Secret has already stays, so that an upgrade locks nobody out. */}}
{{- $name := .Release.Name }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- range list "worker" "submitter" "builder" "uploader" }}
{{- $_ := set $data . (get $data . | default (randAlphaNum 48 | b64enc)) }}
{{- end }}
{{- if not .Values.allowUploads }}
{{- $_ := unset $data "uploader" }}
{{- end }}
{{- if not (hasKey $data "tls.key") }}
{{- $authority := genCA (printf "%s authority" $name) 3650 }}
{{- $names := list $name (printf "%s.%s.svc" $name .Release.Namespace) "localhost" }}
{{- $certificate := genSignedCert $name (list "127.0.0.1") $names 3650 $authority }}
{{- $_ := set $data "ca.crt" (b64enc $authority.Cert) }}
{{- $_ := set $data "tls.crt" (b64enc $certificate.Cert) }}
{{- $_ := set $data "tls.key" (b64enc $certificate.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "labels" (list $name "controller") | nindent 4 }}
data: {{- toYaml $data | nindent 2 }}
