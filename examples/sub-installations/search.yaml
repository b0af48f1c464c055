parameters: { domain: localhost }

items:
  - name: engine
    imports: [dbUrl]
    exports: { indexUrl: indexUrl }
    installation:
      items:
        - name: storage
          exports: { volumeUrl: volumeUrl }
          installation:
            items:
              - name: volume
                exports: { volumeUrl: url }
                command:
                  {
                    apply: [./service.sh, start, "volume.${{ parameters.domain }}"],
                    delete: [./service.sh, stop, "volume.${{ parameters.domain }}"],
                  }
        - name: index
          imports: [dbUrl, volumeUrl]
          exports: { indexUrl: url }
          command:
            apply:
              [
                ./service.sh,
                start,
                "index.${{ parameters.domain }}",
                "${{ imports.dbUrl }}",
                "${{ imports.volumeUrl }}",
              ]
            delete: [./service.sh, stop, "index.${{ parameters.domain }}", "${{ imports.volumeUrl }}"]

  - name: frontend
    imports: [indexUrl]
    exports: { url: url }
    command:
      apply: [./service.sh, start, "search.${{ parameters.domain }}", "${{ imports.indexUrl }}"]
      delete: [./service.sh, stop, "search.${{ parameters.domain }}", "${{ imports.indexUrl }}"]
