# Twelve Helm releases, of which three parameters switch six off.
#
#   coppice apply -f platform.yaml
#   coppice apply -f platform.yaml --set events=false --set search=false --set monitoring=false
#
# The second run uninstalls dashboards, indexer and worker, then metrics and search, then queue.
# worker goes before queue because it reached it through api, which stays.
name: platform
parameters: { events: true, search: true, monitoring: true }
items:
  - name: storage
    helm: &component { chart: ./component, namespace: platform, createNamespace: true }
  - name: certificates
    helm: *component
  - name: ingress
    dependsOn: [certificates]
    helm: *component
  - name: metrics
    when: monitoring
    dependsOn: [storage]
    helm: *component
  - name: database
    dependsOn: [storage, metrics]
    exports: { databaseAddress: ConfigMap.database.data.address }
    helm: *component
  - name: queue
    when: events
    dependsOn: [storage]
    helm: *component
  - name: search
    when: search
    dependsOn: [queue]
    helm: *component
  - name: api
    dependsOn: [queue, search]
    imports: [databaseAddress]
    helm:
      <<: *component
      values:
        settings: { database: "${{ imports.databaseAddress }}", search: "${{ parameters.search }}" }
  - name: web
    dependsOn: [api, ingress]
    helm: *component
  - name: worker
    when: events
    dependsOn: [api]
    helm: *component
  - name: indexer
    when: search
    dependsOn: [search]
    helm: *component
  - name: dashboards
    when: monitoring
    dependsOn: [web, metrics]
    helm: *component
