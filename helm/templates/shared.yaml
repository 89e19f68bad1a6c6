{{- if and .Values.shared.enabled (not .Values.shared.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "wimble.metadata" (list . "-shared") | nindent 2 }}
  annotations:
    # It holds the tables of the catalog in the nodes' own claims, which outlive the release too.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteMany]
  {{- with .Values.shared.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.shared.size }}}
{{- end }}
