{{/* Takes the release and a component. The controller labels its Jobs in the same way. */}}
{{- define "labels" -}}
app.kubernetes.io/name: psbt-farm
app.kubernetes.io/instance: {{ index . 0 | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* By the Service's address, which every pod is told, so that workers need no DNS. */}}
{{- define "controllerUrl" -}}
https://$({{ .Release.Name | upper | replace "-" "_" }}_SERVICE_HOST):7878
{{- end }}

{{- define "placement" -}}
{{ pick .Values "nodeSelector" "tolerations" "imagePullSecrets" | toYaml }}
{{- end }}

{{- define "podSecurity" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "farmContainer" -}}
image: {{ .Values.images.farm | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
command: [psbt-farm]
resources: {{ toJson .Values.resources.controller }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* What `controller --pods` reads. */}}
{{- define "pods" -}}
{{- $pods := dict "name" .Release.Name "controllerUrl" (include "controllerUrl" .) "builderEnv" .Values.builder.env }}
{{- $_ := set $pods "placement" (include "placement" . | fromYaml) }}
{{- $_ := set $pods "builderCache" (ternary (printf "%s-builder" .Release.Name) nil (ne .Values.builder.cacheSize "")) }}
{{- merge $pods (pick .Values "images" "imagePullPolicy" "runtimes" "resources") .Values.workers | toJson }}
{{- end }}
