{{- define "picket.variableName" -}}
{{ regexReplaceAll "[^A-Z0-9]" (upper .) "_" }}
{{- end }}

{{/* Takes a name and a value, which may be a list or a whole section. */}}
{{- define "picket.variables" -}}
{{- $name := include "picket.variableName" (first .) -}}
{{- $value := last . -}}
{{- if kindIs "map" $value }}
  {{- range $key, $inner := $value }}
    {{- include "picket.variables" (list (print $name "_" $key) $inner) }}
  {{- end }}
{{- else if not (kindIs "invalid" $value) }}
  {{- $items := kindIs "slice" $value | ternary $value (list $value) }}
  {{- $text := join "," $items }}
  {{- if not $text }}
    {{- fail (print $name " would be empty: give the setting a value, or remove it") }}
  {{- end }}
  {{- if and (hasSuffix "_PREFIXES" $name) (contains "," (join "" $items)) }}
    {{- fail (print $name ": write prefixes as a list, and with no comma inside one") }}
  {{- end }}
  {{- /* Kubernetes reads $$ as $. */}}
- name: {{ $name }}
  value: {{ replace "$" "$$" $text | quote }}
{{- end }}
{{- end }}

{{/* Takes a name, and a Secret's name and key or nothing. */}}
{{- define "picket.secretVariable" -}}
{{- if last . }}
- name: {{ include "picket.variableName" (first .) }}
  valueFrom: {secretKeyRef: {{ toJson (last .) }}}
{{- end }}
{{- end }}

{{/* All the PICKETD_ variables. */}}
{{- define "picket.settings" -}}
{{- $settings := deepCopy .Values.settings -}}
{{- $redis := $settings.redis | default dict -}}
{{- if not (or $redis.url $redis.sentinels) }}
  {{- fail "set settings.redis.url or settings.redis.sentinels: the daemons must share a Redis" }}
{{- end }}
{{- range list "listen" "advertise" "http" "web" "state_dir" "users" }}
  {{- if hasKey $settings . }}
    {{- fail (print "settings." . " is the chart's to set: see values.yaml") }}
  {{- end }}
{{- end }}
{{- if or $redis.password $redis.sentinel_password }}
  {{- fail "put Redis's passwords in a Secret, and name it in redis.password or redis.sentinelPassword" }}
{{- end }}

{{- $name := include "picket.name" . }}
{{- $host := include "picket.host" . }}
{{- $hosts := list $name (print $name "." .Release.Namespace) $host (print $host ".cluster.local") }}
{{- $_ := set $settings "web_hosts" (append $hosts (join "," $settings.web_hosts) | compact) }}
{{- if .Values.tls.secretName }}
  {{- $files := dict "cert_file" "/run/picket/tls/tls.crt" "key_file" "/run/picket/tls/tls.key" }}
  {{- $_ := set $settings "tls" (merge $files ($settings.tls | default dict)) }}
{{- end }}
{{- if .Values.redis.ca }}
  {{- $_ := set $redis "ca_file" "/run/picket/redis/ca.crt" }}
{{- end }}
{{- include "picket.variables" (list "picketd" $settings) }}
{{- include "picket.secretVariable" (list "picketd.redis.password" .Values.redis.password) }}
{{- include "picket.secretVariable" (list "picketd.redis.sentinel_password" .Values.redis.sentinelPassword) }}

{{- $admin := dict "name" "admin" "admin" true "secret" (include "picket.adminSecret" . | fromJson) }}
{{- $names := list }}
{{- range prepend .Values.users $admin }}
  {{- $names = append $names .name }}
  {{- if and (hasKey . "prefixes") (not .prefixes) }}
    {{- fail (print "the user " .name " has no prefixes: list some, or remove the key to allow every name") }}
  {{- end }}
  {{- include "picket.variables" (list (print "picketd.users." .name) (omit . "name" "secret")) }}
  {{- include "picket.secretVariable" (list (print "picketd.users." .name ".secret") .secret) }}
{{- end }}
{{- include "picket.variables" (list "picketd.users" $names) }}
{{- end }}
