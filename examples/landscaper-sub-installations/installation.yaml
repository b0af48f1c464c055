# A blueprint whose imports switch sub-installations that import each other's data: storefront -> api -> cache.
#
#   coppice apply -f examples/landscaper-sub-installations
#   coppice apply -f examples/landscaper-sub-installations --set imports.storefront=false --set imports.cache=false
#
# The second command updates api, deletes storefront, and only then deletes cache.
apiVersion: landscaper.gardener.cloud/v1alpha1
kind: Installation
metadata:
  name: shop
spec:
  componentDescriptor:
    ref: { componentName: example.com/shop, version: 1.0.0 }
  blueprint:
    ref: { resourceName: blueprint }
  imports:
    targets:
      - { name: cluster, target: production }
  importDataMappings:
    namespace: default
