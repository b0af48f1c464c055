apiVersion: landscaper.gardener.cloud/v1alpha1
kind: Blueprint
imports:
  - name: cluster
    type: target
    targetType: landscaper.gardener.cloud/kubernetes-cluster
  - name: namespace
    type: data
    schema: { type: string }
  - name: cache
    type: data
    required: false
    default: { value: true }
    schema: { type: boolean }
  - name: storefront
    type: data
    required: false
    default: { value: true }
    schema: { type: boolean }
subinstallationExecutions:
  - name: services
    type: GoTemplate
    file: /services.yaml.tpl
