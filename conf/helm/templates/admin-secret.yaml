{{- if not .Values.admin.secret }}
{{- $name := (include "picket.adminSecret" . | fromJson).name }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "picket.labels" . | nindent 4 }}
data:
  secret: {{ dig "data" "secret" (randAlphaNum 43 | b64enc) $existing | quote }}
{{- end }}
