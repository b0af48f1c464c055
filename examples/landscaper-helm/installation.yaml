# A blueprint whose imports switch Helm deploy items on and off: dashboard -> gateway -> certificates.
#
#   coppice apply -f examples/landscaper-helm
#   coppice apply -f examples/landscaper-helm --set imports.dashboard=false --set imports.tls=false
#
# The second command updates gateway, uninstalls dashboard, and only then uninstalls certificates.
apiVersion: landscaper.gardener.cloud/v1alpha1
kind: Installation
metadata:
  name: edge
spec:
  componentDescriptor:
    ref: { componentName: example.com/edge, version: 1.0.0 }
  blueprint:
    ref: { resourceName: blueprint }
  imports:
    targets:
      - { name: cluster, target: production }
    data:
      - { name: namespace, dataRef: edge-namespace }
---
apiVersion: landscaper.gardener.cloud/v1alpha1
kind: DataObject
metadata:
  name: edge-namespace
data: edge
