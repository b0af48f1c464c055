deployItems:
  - name: objects
    type: landscaper.gardener.cloud/kubernetes-manifest
    target: { import: cluster }
    config:
      apiVersion: manifest.deployer.landscaper.gardener.cloud/v1alpha2
      kind: ProviderConfiguration
      manifests:
        - policy: manage
          manifest:
            apiVersion: v1
            kind: Service
            metadata: { name: {{ .imports.name }}, namespace: {{ .imports.namespace }} }
            spec:
              ports: [{ port: 8080 }]
        - policy: manage
          manifest:
            apiVersion: v1
            kind: ConfigMap
            metadata: { name: {{ .imports.name }}, namespace: {{ .imports.namespace }} }
            data:
              upstream: {{ quote .imports.upstream }}
      exports:
        exports:
          - key: ip
            fromResource: { apiVersion: v1, kind: Service, name: {{ .imports.name }}, namespace: {{ .imports.namespace }} }
            jsonPath: .spec.clusterIP
