apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "picket.name" . }}
  labels: {{- include "picket.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "picket.selector" . | nindent 6 }}
