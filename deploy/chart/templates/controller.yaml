{{- $labels := include "labels" (list .Release.Name "controller") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  pods.json: {{ include "pods" . | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: grpc, port: 7878}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- $labels | nindent 4 }}
spec:
  # Two would each start pods for the same shards.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        psbt-farm/settings: {{ include "pods" . | sha256sum }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      {{- include "podSecurity" . | nindent 6 }}
      {{- include "placement" . | nindent 6 }}
      containers:
        - name: controller
          {{- include "farmContainer" . | nindent 10 }}
          args:
            - controller
            - --listen=0.0.0.0:7878
            - --tls-cert=/access/tls.crt
            - --tls-key=/access/tls.key
            - --tokens=/access
            - --pods=/settings/pods.json
            - --artifacts={{ .Values.store.url | default "/store" }}
            {{- with .Values.store.keepFor }}
            - --keep-for={{ . }}
            {{- end }}
            {{- if .Values.allowUploads }}
            - --allow-uploads
            {{- end }}
            {{- if .Values.offline }}
            - --offline
            {{- end }}
          env: {{ toJson .Values.env }}
          {{- with .Values.store.credentialsSecret }}
          envFrom:
            - secretRef: {name: {{ . }}}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 7878}
          # The kubelet's gRPC probe cannot speak TLS.
          readinessProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 2
          volumeMounts:
            - {name: access, mountPath: /access, readOnly: true}
            - {name: settings, mountPath: /settings, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if not .Values.store.url }}
            - {name: store, mountPath: /store}
            {{- end }}
      volumes:
        - {name: access, secret: {secretName: {{ .Release.Name }}, defaultMode: 0440}}
        - {name: settings, configMap: {name: {{ .Release.Name }}}}
        - {name: tmp, emptyDir: {}}
        {{- if not .Values.store.url }}
        - {name: store, persistentVolumeClaim: {claimName: {{ .Release.Name }}-store}}
        {{- end }}
