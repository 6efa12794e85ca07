{{- if .Values.nightly.enabled }}
{{- $labels := include "labels" (list .Release.Name "nightly") }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Release.Name }}-nightly
  labels: {{- $labels | nindent 4 }}
spec:
  schedule: {{ .Values.nightly.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A second try would compare with the first, and hide its regression.
      backoffLimit: 0
      template:
        metadata:
          labels: {{- $labels | nindent 12 }}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          {{- include "podSecurity" . | nindent 10 }}
          {{- include "placement" . | nindent 10 }}
          containers:
            - name: nightly
              {{- include "farmContainer" . | nindent 14 }}
              args:
                - nightly
                - --controller={{ include "controllerUrl" . }}
                - --tls-name={{ .Release.Name }}
                - --tls-ca=/access/ca.crt
                - --token-file=/access/submitter
                {{- range .Values.nightly.args }}
                - {{ quote . }}
                {{- end }}
              {{- with .Values.nightly.webhookSecret }}
              env:
                - {name: PSBT_FARM_WEBHOOK, valueFrom: {secretKeyRef: {name: {{ . }}, key: url}}}
              {{- end }}
              volumeMounts:
                - {name: access, mountPath: /access, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: access
              secret:
                secretName: {{ .Release.Name }}
                defaultMode: 0440
                items: [{key: submitter, path: submitter}, {key: ca.crt, path: ca.crt}]
            - {name: tmp, emptyDir: {}}
{{- end }}
