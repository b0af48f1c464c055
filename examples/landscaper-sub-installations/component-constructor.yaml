components:
  - name: example.com/shop
    version: 1.0.0
    provider: { name: example }
    componentReferences:
      - { name: service, componentName: example.com/service, version: 1.0.0 }
    resources:
      - name: blueprint
        type: landscaper.gardener.cloud/blueprint
        input: { type: dir, path: blueprints/shop }
  - name: example.com/service
    version: 1.0.0
    provider: { name: example }
    resources:
      - name: blueprint
        type: landscaper.gardener.cloud/blueprint
        input: { type: dir, path: blueprints/service }
