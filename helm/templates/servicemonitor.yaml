{{- if .Values.serviceMonitor.enabled }}
{{- $login := .Values.serviceMonitor.loginSecret | default (include "wimble.secretName" (list . "admin")) -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $metadata := include "wimble.metadata" (list . "") | fromYaml }}
  {{- merge $metadata (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  # Of the two services, only the clients' has this port.
  selector:
    matchLabels: {{- include "wimble.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      basicAuth:
        username: {name: {{ quote $login }}, key: username}
        password: {name: {{ quote $login }}, key: password}
      tlsConfig:
        serverName: {{ include "wimble.host" . }}
        ca:
          secret: {name: {{ include "wimble.secretName" (list . "tls") | quote }}, key: ca.crt}
{{- end }}
