apiVersion: v1
kind: Service
metadata:
  {{- include "wimble.metadata" (list . "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "wimble.selector" . | nindent 4 }}
  ports:
    - {name: postgres, port: {{ int .Values.service.postgresPort }}, targetPort: postgres}
    - {name: https, port: {{ int .Values.service.httpsPort }}, targetPort: https, appProtocol: https}
---
apiVersion: v1
kind: Service
metadata: {{- include "wimble.metadata" (list . "-nodes") | nindent 2 }}
spec:
  clusterIP: None
  # Nodes must find each other to become ready.
  publishNotReadyAddresses: true
  selector: {{- include "wimble.selector" . | nindent 4 }}
  ports:
    - {name: cluster, port: 7447, targetPort: cluster}
