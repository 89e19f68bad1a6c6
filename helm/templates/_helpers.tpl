{{/* Short enough for a pod's revision label, which adds 11 characters and may have 63. */}}
{{- define "wimble.name" -}}
{{- $name := ternary .Release.Name (printf "%s-wimble" .Release.Name) (contains "wimble" .Release.Name) -}}
{{- if gt (len $name) 52 -}}
{{- $name = printf "%s-%s" (trunc 43 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name | replace "." "-" -}}
{{- end }}

{{- define "wimble.host" -}}
{{ include "wimble.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "wimble.selector" -}}
app.kubernetes.io/name: wimble
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "wimble.labels" -}}
{{ include "wimble.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the root and a suffix for the name. */}}
{{- define "wimble.metadata" -}}
{{- $root := first . -}}
name: {{ include "wimble.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "wimble.labels" $root | nindent 2 }}
{{- end }}

{{/* Takes the root and `admin`, `cluster` or `tls`. */}}
{{- define "wimble.secretName" -}}
{{- $root := first . -}}
{{ (get $root.Values (last .)).existingSecret | default (printf "%s-%s" (include "wimble.name" $root) (last .)) }}
{{- end }}

{{/* A map's lines of TOML. `toToml` would write each number as a float, which the server refuses for a count. */}}
{{- define "wimble.toml" -}}
{{- range $key, $value := . }}{{ toJson $key }} = {{ include "wimble.tomlValue" $value }}
{{ end -}}
{{- end }}

{{- define "wimble.tomlValue" -}}
{{- if kindIs "map" . -}}
{ {{- include "wimble.toml" . | trim | replace "\n" ", " -}} }
{{- else if kindIs "slice" . -}}
[{{ range . }}{{ include "wimble.tomlValue" . }}, {{ end }}]
{{- else -}}
{{ toJson . }}
{{- end -}}
{{- end }}

{{- define "wimble.files" -}}
wimble.toml: {{ include "wimble.toml" .Values.config | b64enc | quote }}
storage.json: {{ dict "storage" .Values.plugins | toJson | b64enc | quote }}
{{- end }}
