{{- if .Values.networkPolicy.enabled }}
{{- $name := .Release.Name }}
# Every pod of the release may reach the controller, and nothing else but what the policies below add.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/instance: {{ quote $name }}}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 7878}]
      to:
        - podSelector:
            matchLabels: {{- include "labels" (list $name "controller") | nindent 14 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-controller
spec:
  podSelector:
    matchLabels: {{- include "labels" (list $name "controller") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7878}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/instance: {{ quote $name }}}
        {{- range .Values.networkPolicy.clientNamespaces }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
        {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-outside
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/instance: {{ quote $name }}}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [controller, builder, nightly]}
  policyTypes: [Egress]
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53}
        {{- range .Values.networkPolicy.egressPorts }}
        - {port: {{ . }}}
        {{- end }}
{{- end }}
