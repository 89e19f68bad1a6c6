{{- if .Values.networkPolicy.enabled }}
{{- $nodes := dict "podSelector" (dict "matchLabels" (include "wimble.selector" . | fromYaml)) | list | toJson -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "wimble.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "wimble.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 7447}]
      from: {{ $nodes }}
    - ports: [{port: 5447}, {port: 8047}]
      {{- with .Values.networkPolicy.clients }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    - ports: [{port: 7447}]
      to: {{ $nodes }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
