{{- define "service" }}
  - apiVersion: landscaper.gardener.cloud/v1alpha1
    kind: InstallationTemplate
    name: {{ .name }}
    blueprint:
      ref: cd://componentReferences/service/resources/blueprint
    importDataMappings:
      name: {{ .name }}
    imports:
      targets:
        - { name: cluster, target: cluster }
      data:
        - { name: namespace, dataRef: namespace }
        {{- if .upstream }}
        - { name: upstream, dataRef: {{ .upstream }}-address }
        {{- end }}
    exports:
      data:
        - { name: address, dataRef: {{ .name }}-address }
{{- end }}
subinstallations:
{{- if .imports.cache }}
  {{- template "service" dict "name" "cache" }}
{{- end }}
  {{- template "service" dict "name" "api" "upstream" (ternary "cache" "" .imports.cache) }}
{{- if .imports.storefront }}
  {{- template "service" dict "name" "storefront" "upstream" "api" }}
{{- end }}
