apiVersion: v1
kind: Service
metadata:
  name: {{ include "picket.name" . }}
  labels: {{- include "picket.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "picket.selector" . | nindent 4 }}
  ports:
    - {name: locks, port: 7440, targetPort: locks}
    {{- if .Values.web }}
    - {name: web, port: 7442, targetPort: web}
    {{- end }}
