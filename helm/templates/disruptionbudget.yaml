apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "wimble.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "wimble.selector" . | nindent 6 }}
