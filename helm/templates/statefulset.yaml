{{- $name := include "wimble.name" . }}
{{- $pod := include "wimble.pod" . }}
{{- $checksum := fromYaml $pod | toJson | sha256sum }}

{{- /* At most five nodes vote, and any pod may be one of them. */}}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- $from := int .spec.replicas }}
{{- $to := int $.Values.replicas }}
{{- if lt $to $from }}
{{- if lt $to 3 }}
{{- fail (printf "cannot go from %d nodes to %d, which would lose the quorum; keep at least 3" $from $to) }}
{{- else if gt (sub $from $to) 2 }}
{{- fail (printf "cannot go from %d nodes to %d at once, which may lose the quorum; go to %d first" $from $to (sub $from 2)) }}
{{- else if ne $checksum (dig "metadata" "annotations" "checksum/pod" "" .) }}
{{- fail "cannot remove nodes and restart the rest at once, which may lose the quorum; change replicas in an upgrade of its own" }}
{{- end }}
{{- end }}
{{- end -}}

apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "wimble.metadata" (list . "") | nindent 2 }}
  annotations:
    checksum/pod: {{ quote $checksum }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: {{ $name }}-nodes
  # No pod is ready until most of the first three have started.
  podManagementPolicy: Parallel
  # A query passes over a node for 4 s after it has failed one.
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "wimble.selector" . | nindent 6 }}
  template: {{- $pod | nindent 4 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.state.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.state.size }}}
