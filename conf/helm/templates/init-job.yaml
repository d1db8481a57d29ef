{{- if and .Values.init .Release.IsInstall }}
{{- $ca := and .Values.tls.secretName .Values.tls.caKey }}
# A first start looks like the loss of all data, so the daemons wait for earlier holders. Only at an
# install is it known that there are none.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "picket.name" . }}-init
  labels: {{- include "picket.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-install
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  # It must not linger, and run after some later, real loss.
  activeDeadlineSeconds: 290
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "picket.labels" . | nindent 8 }}
        app.kubernetes.io/component: init
    spec:
      {{- include "picket.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: init
          {{- include "picket.container" . | nindent 10 }}
          # With status 1, the namespace was in use before, and the grace period rightly goes on.
          command: [sh, -c, "picket init || [ $? = 1 ]"]
          env:
            - {name: PICKET_SERVER, value: "{{ include "picket.host" . }}:7440"}
            - {name: PICKET_SERVER_TIMEOUT, value: 4m}
            - {name: PICKET_USER, value: admin}
            - name: PICKET_SECRET
              valueFrom: {secretKeyRef: {{ include "picket.adminSecret" . }}}
            {{- if $ca }}
            - {name: PICKET_CA_FILE, value: /run/picket/tls/ca.crt}
            {{- else if .Values.tls.secretName }}
            - {name: PICKET_TLS, value: "true"}
            {{- end }}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
      {{- if $ca }}
          volumeMounts:
            - {name: ca, mountPath: /run/picket/tls, readOnly: true}
      volumes:
        - name: ca
          secret:
            secretName: {{ quote .Values.tls.secretName }}
            items: [{key: {{ quote $ca }}, path: ca.crt}]
      {{- end }}
{{- end }}
