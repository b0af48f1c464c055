{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "coppice.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "coppice.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  # No worker is ready while Temporal or the store is away, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "coppice.selector" . | nindent 6 }}
{{- end }}
