{{- define "release" }}
  - name: {{ .name }}
    type: landscaper.gardener.cloud/helm
    target: { import: cluster }
    dependsOn: {{ toJson .needs }}
    config:
      apiVersion: helm.deployer.landscaper.gardener.cloud/v1alpha1
      kind: ProviderConfiguration
      name: {{ .name }}
      namespace: {{ .imports.namespace }}
      createNamespace: true
      chart:
        resourceRef: {{ getResourceKey "cd://resources/chart" }}
      values:
        uses: {{ toJson .needs }}
{{- end }}
deployItems:
{{- if .imports.tls }}
  {{- template "release" dict "name" "certificates" "needs" (list) "imports" .imports }}
  {{- template "release" dict "name" "gateway" "needs" (list "certificates") "imports" .imports }}
{{- else }}
  {{- template "release" dict "name" "gateway" "needs" (list) "imports" .imports }}
{{- end }}
{{- if .imports.dashboard }}
  {{- template "release" dict "name" "dashboard" "needs" (list "gateway") "imports" .imports }}
{{- end }}
