# coppice apply -f platform.yaml
# coppice apply -f platform.yaml --set analytics=false --set search=false
name: platform
parameters: { analytics: true, search: true, domain: example.test }

items:
  - name: database
    command:
      apply: [./service.sh, start, "db.${{ parameters.domain }}"]
      delete: [./service.sh, stop, "db.${{ parameters.domain }}"]
    exports: { dbUrl: url }

  - name: search
    when: search
    imports: [dbUrl]
    exports: { searchUrl: url }
    installation:
      file: search.yaml
      parameters: { domain: "${{ parameters.domain }}" }

  # It stays when search goes, since its import is optional.
  - name: api
    imports: [dbUrl, { name: searchUrl, optional: true }]
    exports: { apiUrl: url }
    command:
      apply: [./service.sh, start, "api.${{ parameters.domain }}", "${{ imports.dbUrl }}", "${{ imports.searchUrl }}"]
      delete: [./service.sh, stop, "api.${{ parameters.domain }}"]

  - name: analytics
    when: analytics
    imports: [apiUrl]
    installation:
      items:
        - name: collector
          imports: [apiUrl]
          command:
            apply: [./service.sh, start, "collector.${{ parameters.domain }}", "${{ imports.apiUrl }}"]
            delete: [./service.sh, stop, "collector.${{ parameters.domain }}", "${{ imports.apiUrl }}"]
