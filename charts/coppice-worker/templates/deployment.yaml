{{- $secret := required "Set existingSecret to the name of a Secret that has COPPICE_DATABASE_URL" .Values.existingSecret }}
{{- $repository := required "Set image.repository to where you have pushed Coppice's image" .Values.image.repository }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "coppice.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "coppice.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy: {{- toYaml .Values.strategy | nindent 4 }}
  selector:
    matchLabels: {{- include "coppice.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "coppice.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "coppice.serviceAccount" . | quote }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      # Steps in flight get 20 s to finish, and their programs some more to end.
      terminationGracePeriodSeconds: 60
      # The Pod's pause process then reaps what Helm and commands leave behind.
      shareProcessNamespace: true
      # A Service named "coppice" or "temporal" would add variables that look like settings.
      enableServiceLinks: false
      containers:
        - name: worker
          image: {{ printf "%s:%v" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - worker
            {{- if .Values.allowCommands }}
            - --allow-commands
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          envFrom:
            - secretRef:
                name: {{ quote $secret }}
          env:
            - name: TEMPORAL_ADDRESS
              value: {{ required "Set temporal.address to Temporal's HOST:PORT" .Values.temporal.address | quote }}
            - name: TEMPORAL_NAMESPACE
              value: {{ quote .Values.temporal.namespace }}
            - name: COPPICE_TASK_QUEUE
              value: {{ quote .Values.temporal.taskQueue }}
            # Named here so that the Pod does not start without it, on a SQLite store that would vanish with it.
            - name: COPPICE_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: {{ quote $secret }}
                  key: COPPICE_DATABASE_URL
            - name: COPPICE_MONITOR_ADDRESS
              value: "0.0.0.0:{{ .Values.metrics.port }}"
            # Helm's caches go here.
            - name: HOME
              value: /tmp
            {{- if .Values.kubeconfig.existingSecret }}
            - name: KUBECONFIG
              value: {{ printf "/etc/coppice/kubeconfig/%s" .Values.kubeconfig.key | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          # Planning a very large installation can keep the worker from answering for some seconds.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            {{- if .Values.kubeconfig.existingSecret }}
            - name: kubeconfig
              mountPath: /etc/coppice/kubeconfig
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- with .Values.kubeconfig.existingSecret }}
        - name: kubeconfig
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
