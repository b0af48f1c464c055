apiVersion: landscaper.gardener.cloud/v1alpha1
kind: Blueprint
imports:
  - name: cluster
    type: target
    targetType: landscaper.gardener.cloud/kubernetes-cluster
  - name: name
    type: data
    schema: { type: string }
  - name: namespace
    type: data
    schema: { type: string }
  - name: upstream
    type: data
    required: false
    default: { value: none }
    schema: { type: string }
exports:
  - name: address
    type: data
    schema: { type: string }
deployExecutions:
  - name: objects
    type: GoTemplate
    file: /objects.yaml.tpl
exportExecutions:
  - name: address
    type: GoTemplate
    # The cluster picks the address, so it is read from the live Service.
    template: |
      exports:
        address: http://{{ .deployitems.objects.ip }}:8080
