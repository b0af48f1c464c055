apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  address: {{ .Release.Name }}.{{ .Release.Namespace }}.svc
  {{- range $name, $value := .Values.settings }}
  {{ $name }}: {{ quote $value }}
  {{- end }}
