apiVersion: v1
kind: Service
metadata:
  name: {{ include "coppice.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "coppice.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A worker that is not ready has the metrics that say why.
  publishNotReadyAddresses: true
  selector: {{- include "coppice.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
{{- if .Values.metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "coppice.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.metrics.serviceMonitor.labels (include "coppice.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "coppice.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
