{{- if .Values.rbac.create }}
# Coppice tells clusters apart by the UID of kube-system.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "coppice.uniqueName" . }}:identify
  labels: {{- include "coppice.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "coppice.uniqueName" . }}:identify
  labels: {{- include "coppice.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "coppice.uniqueName" . }}:identify
{{ include "coppice.subjects" . }}
{{- range ternary (list "") .Values.rbac.namespaces .Values.rbac.clusterWide }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRoleBinding" "RoleBinding" $.Values.rbac.clusterWide }}
metadata:
  # A binding's role cannot be changed, so another role makes another binding.
  name: {{ include "coppice.uniqueName" $ }}:{{ $.Values.rbac.clusterRole }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "coppice.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $.Values.rbac.clusterRole }}
{{ include "coppice.subjects" $ }}
{{- end }}
{{- end }}
