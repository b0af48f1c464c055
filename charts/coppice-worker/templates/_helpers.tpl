{{- define "coppice.name" -}}
{{ .Release.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside the release's Namespace, where two releases of one name would collide. */}}
{{- define "coppice.uniqueName" -}}
{{ .Chart.Name }}:{{ .Release.Namespace }}:{{ .Release.Name }}
{{- end }}

{{- define "coppice.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "coppice.name" .) }}
{{- end }}

{{- define "coppice.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "coppice.labels" -}}
{{ include "coppice.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "coppice.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "coppice.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
