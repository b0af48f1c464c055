# The website goes first, then the API, then the database and the bucket that the API uses.
name: acme
parameters: { tenant: acme }
items:
  - name: database
    activity:
      taskQueue: tenants
      apply: provision
      delete: tearDown
      params: { tenant: "${{ parameters.tenant }}", part: database }
    exports: { databaseAddress: address }
  - name: bucket
    activity:
      taskQueue: tenants
      apply: provision
      delete: tearDown
      params: { tenant: "${{ parameters.tenant }}", part: bucket }
  - name: api
    dependsOn: [bucket]
    imports: [databaseAddress]
    activity:
      taskQueue: tenants
      apply: provision
      delete: tearDown
      params: { tenant: "${{ parameters.tenant }}", part: api, database: "${{ imports.databaseAddress }}" }
  - name: website
    dependsOn: [api]
    activity:
      taskQueue: tenants
      apply: provision
      delete: tearDown
      params: { tenant: "${{ parameters.tenant }}", part: website }
