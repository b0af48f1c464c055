components:
  - name: example.com/edge
    version: 1.0.0
    provider: { name: example }
    resources:
      - name: blueprint
        type: landscaper.gardener.cloud/blueprint
        input: { type: dir, path: blueprint }
      - name: chart
        type: helmChart
        input: { type: helm, path: chart }
