{{- /* What is generated is looked up first, so that an upgrade keeps it. */}}
{{- $name := include "wimble.name" . -}}
apiVersion: v1
kind: Secret
metadata: {{- include "wimble.metadata" (list . "-config") | nindent 2 }}
data: {{- include "wimble.files" . | nindent 2 }}

{{- if not .Values.admin.existingSecret }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (printf "%s-admin" $name) }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "wimble.metadata" (list . "-admin") | nindent 2 }}
type: kubernetes.io/basic-auth
data:
  username: {{ b64enc .Values.admin.user | quote }}
  password: {{ dig "data" "password" (randAlphaNum 32 | b64enc) $old | quote }}
{{- end }}

{{- if not .Values.cluster.existingSecret }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (printf "%s-cluster" $name) }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "wimble.metadata" (list . "-cluster") | nindent 2 }}
data:
  secret: {{ dig "data" "secret" (randAlphaNum 64 | b64enc) $old | quote }}
{{- end }}
