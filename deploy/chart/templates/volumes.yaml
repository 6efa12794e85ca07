{{- $sizes := dict "store" (ternary .Values.store.size "" (eq .Values.store.url "")) "builder" .Values.builder.cacheSize }}
{{- range $use, $size := $sizes }}
{{- if $size }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $.Release.Name }}-{{ $use }}
  {{- if eq $use "store" }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ $size }}}}
  {{- with $.Values.store.storageClass }}
  storageClassName: {{ . }}
  {{- end }}
{{- end }}
{{- end }}
{{- if .Values.builder.cacheSize }}
---
# Most storage classes bind a claim only when a pod uses it, and until then `helm --wait` waits.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-claim-{{ .Release.Revision }}
spec:
  ttlSecondsAfterFinished: 0
  template:
    metadata:
      labels: {{- include "labels" (list .Release.Name "claim") | nindent 8 }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      {{- include "podSecurity" . | nindent 6 }}
      {{- include "placement" . | nindent 6 }}
      containers:
        - name: claim
          {{- include "farmContainer" . | nindent 10 }}
          args: [--version]
          volumeMounts: [{name: cache, mountPath: /cache}]
      volumes: [{name: cache, persistentVolumeClaim: {claimName: {{ .Release.Name }}-builder}}]
{{- end }}
