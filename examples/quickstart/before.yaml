# app -> api -> database
name: quickstart
items:
  - name: database
    command:
      apply: [./service.sh, start, database]
      delete: [./service.sh, stop, database]
  - name: api
    dependsOn: [database]
    command:
      apply: [./service.sh, start, api]
      delete: [./service.sh, stop, api]
  - name: app
    dependsOn: [api]
    command:
      apply: [./service.sh, start, app]
      delete: [./service.sh, stop, app]
