{{- $any := .Values.ipv6 | ternary "[::]" "0.0.0.0" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "picket.name" . }}
  labels: {{- include "picket.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "picket.name" . }}
  # After a loss, the daemon with the newest state file may be any of them, so none waits its turn.
  podManagementPolicy: Parallel
  # Gives a restarted daemon time to catch up as a standby before the next one stops.
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "picket.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "picket.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "picket.pod" . | nindent 6 }}
      # While Redis is out, a daemon tries for 25 s to say that it is leaving.
      terminationGracePeriodSeconds: 40
      {{- if .Values.affinity }}
      affinity: {{ toJson .Values.affinity }}
      {{- else }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "picket.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: picketd
          {{- include "picket.container" . | nindent 10 }}
          command: [picketd]
          args:
            - --listen={{ $any }}:7440
            - --http={{ $any }}:7441
            {{- if .Values.web }}
            - --web={{ $any }}:7442
            {{- end }}
            # An address, so that a takeover never waits for DNS.
            - --advertise={{ .Values.ipv6 | ternary "[$(POD_IP)]" "$(POD_IP)" }}:7440
            - --state-dir=/var/lib/picket
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- include "picket.settings" . | trim | nindent 12 }}
          ports:
            - {name: locks, containerPort: 7440}
            - {name: metrics, containerPort: 7441}
            {{- if .Values.web }}
            - {name: web, containerPort: 7442}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          # This passes whatever Redis does: restarting every daemon in an outage would make it worse.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/picket}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /run/picket/tls, readOnly: true}
            {{- end }}
            {{- if .Values.redis.ca }}
            - {name: redis-ca, mountPath: /run/picket/redis, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 288} # 0440
        {{- end }}
        {{- with .Values.redis.ca }}
        - name: redis-ca
          secret:
            secretName: {{ quote .name }}
            items: [{key: {{ quote .key }}, path: ca.crt}]
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.storage.size }}}
