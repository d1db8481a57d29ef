{{/* Short enough for the suffixes of a StatefulSet's labels. */}}
{{- define "picket.name" -}}
{{- $name := .Release.Name -}}
{{- contains "picket" $name | ternary $name (print $name "-picket") | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "picket.host" -}}
{{ include "picket.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "picket.labels" -}}
app.kubernetes.io/name: picket
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Of the daemons, and not of the pod that runs `picket init`. */}}
{{- define "picket.selector" -}}
{{ include "picket.labels" . }}
app.kubernetes.io/component: daemon
{{- end }}

{{- define "picket.adminSecret" -}}
{{ .Values.admin.secret | default (dict "name" (print (include "picket.name" .) "-admin") "key" "secret") | toJson }}
{{- end }}

{{/* What both kinds of pod have. */}}
{{- define "picket.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "picket.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}
