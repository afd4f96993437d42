apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "millrace.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "millrace.labels" . | nindent 4 }}
spec:
  # There is no leader election. Jobs run on while the controller is away.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "millrace.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "millrace.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "millrace.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: millrace
          image: {{ include "millrace.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/local/bin/millrace]
          args:
            - controller
            - {{ printf "--image=%s" (include "millrace.image" .) | quote }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.image.pullSecrets }}
            - {{ printf "--image-pull-secret=%s" . | quote }}
            {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
