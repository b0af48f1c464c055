apiVersion: landscaper.gardener.cloud/v1alpha1
kind: Blueprint
imports:
  - name: cluster
    type: target
    targetType: landscaper.gardener.cloud/kubernetes-cluster
  - name: namespace
    type: data
    schema: { type: string }
  - name: tls
    type: data
    required: false
    default: { value: true }
    schema: { type: boolean }
  - name: dashboard
    type: data
    required: false
    default: { value: true }
    schema: { type: boolean }
deployExecutions:
  - name: releases
    type: GoTemplate
    file: /releases.yaml.tpl
