{{- /* The authority is made once. It signs a new certificate when the names change, or the old one is deleted. */}}
{{- if not .Values.tls.existingSecret }}
{{- $name := include "wimble.name" . }}
{{- $days := 3650 }}

{{- $authority := dict }}
{{- with lookup "v1" "Secret" .Release.Namespace (printf "%s-ca" $name) }}
{{- $authority = buildCustomCert (get .data "tls.crt") (get .data "tls.key") }}
{{- else }}
{{- $authority = genCA (printf "%s CA" $name) $days }}
{{- end }}

{{- $names := concat (list "localhost") .Values.tls.names }}
{{- range list $name (printf "*.%s-nodes" $name) }}
{{- $local := printf "%s.%s" . $.Release.Namespace }}
{{- $names = concat $names (list . $local (printf "%s.svc" $local) (printf "%s.svc.%s" $local $.Values.cluster.domain)) }}
{{- end }}
{{- $addresses := concat (list "127.0.0.1" "::1") .Values.tls.addresses }}
{{- $checksum := list $authority.Cert $names $addresses | toJson | sha256sum }}

{{- $old := lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $name) }}
{{- $certificate := dict }}
{{- if eq $checksum (dig "metadata" "annotations" "checksum/request" "" $old) }}
{{- $certificate = buildCustomCert (get $old.data "tls.crt") (get $old.data "tls.key") }}
{{- else }}
{{- $certificate = genSignedCert $name $addresses $names $days $authority }}
{{- end -}}

apiVersion: v1
kind: Secret
metadata: {{- include "wimble.metadata" (list . "-ca") | nindent 2 }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $authority.Cert }}
  tls.key: {{ b64enc $authority.Key }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "wimble.metadata" (list . "-tls") | nindent 2 }}
  annotations:
    checksum/request: {{ quote $checksum }}
type: kubernetes.io/tls
data:
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
{{- end }}
