apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  uses: {{ join "," .Values.uses | quote }}
