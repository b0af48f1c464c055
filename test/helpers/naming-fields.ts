import { POD_SITES, SITES_BY_KIND } from '../../src/kube/order/reference-table.js';

const REFERRING_TYPE = /(Reference|Ref|Selector|Source|Projection|Subject|Backend|Configuration)$/;
const NAMING_FIELD = /(Names?|Class|[dD]river|attacher|provisioner|endpoints|[sS]elector|[sS]electors|serviceAccount)$/;

/**
 * Walks the OpenAPI schemas of one API version, and returns the fields of its stored kinds that may name or select
 * another object. `site` is `Type.field`, and `path` leads there from the object's root.
 */
export function namingFields({ components: { schemas } }) {
  const found = [];
  const typeOf = (schema) =>
    (schema.$ref ?? schema.allOf?.[0].$ref)?.split('/').at(-1) ?? (schema.items && typeOf(schema.items));
  function walk(kind, type, path, seen) {
    const short = type.split('.').at(-1);
    for (const [field, schema] of Object.entries(schemas[type].properties ?? {})) {
      if (field === 'metadata' || field === 'status') continue;
      const inner = typeOf(schema);
      const isText = (schema.items ?? schema).type === 'string';
      const isSelector =
        inner?.endsWith('.LabelSelector') || (field === 'selector' && !inner) || field === 'nodeSelector';
      const names = isText && (NAMING_FIELD.test(field) || (field === 'name' && REFERRING_TYPE.test(short)));
      if (names || isSelector) found.push({ kind, site: `${short}.${field}`, path: [...path, field].join('.') });
      else if (inner && !seen.includes(inner)) walk(kind, inner, [...path, field], [...seen, inner]);
    }
  }
  for (const [type, schema] of Object.entries(schemas)) {
    const [of] = schema['x-kubernetes-group-version-kind'] ?? [];
    // Reviews and other requests have no list, since they are never stored.
    if (of && schemas[`${type}List`]) walk([of.kind, of.group].filter(Boolean).join('.'), type, [], [type]);
  }
  return found;
}

const POD_SPECS = { Pod: 'spec', PodTemplate: 'template.spec', 'CronJob.batch': 'spec.jobTemplate.spec.template.spec' };

export function isInTable({ kind, path }) {
  const pathsIn = (prefix, all) =>
    all.flatMap(({ within, sites }) => sites.map(([site]) => [prefix, within, site].filter(Boolean).join('.')));
  const own = SITES_BY_KIND.get(kind);
  return (
    Boolean(own) && [...pathsIn('', own), ...pathsIn(POD_SPECS[kind] ?? 'spec.template.spec', POD_SITES)].includes(path)
  );
}

/** Why a field that looks like a reference is not in the table, with the fields as `Type.field`. */
export const EXEMPT = {
  'It names something outside Kubernetes, or a part of the same object': `
    AzureDiskVolumeSource.diskName AzureFilePersistentVolumeSource.shareName AzureFileVolumeSource.shareName
    FlexPersistentVolumeSource.driver FlexVolumeSource.driver FlockerVolumeSource.datasetName
    GCEPersistentDiskVolumeSource.pdName ISCSIPersistentVolumeSource.initiatorName ISCSIVolumeSource.initiatorName
    ScaleIOPersistentVolumeSource.volumeName ScaleIOVolumeSource.volumeName StorageOSPersistentVolumeSource.volumeName
    StorageOSVolumeSource.volumeName VsphereVirtualDiskVolumeSource.storagePolicyName FileKeySelector.volumeName
    ResourceFieldSelector.containerName ContainerResizePolicy.resourceName EphemeralContainer.targetContainerName
    WindowsSecurityContextOptions.runAsUserName ScopedResourceSelectorRequirement.scopeName ServiceSpec.externalName
    CustomResourceDefinitionNames.shortNames ContainerResourceMetricSource.name ResourceMetricSource.name
    MetricIdentifier.selector PodFailurePolicyOnExitCodesRequirement.containerName GroupSubject.name UserSubject.name
    DeviceClassSpec.extendedResourceName`,
  'It names a program, for which there is no object': `
    PodSpec.schedulerName ClusterTrustBundleProjection.signerName PodCertificateProjection.signerName
    CertificateSigningRequestSpec.signerName OpaqueDeviceConfiguration.driver ResourceSliceSpec.driver`,
  'It concerns Nodes, which come and go without an order': `
    EndpointAddress.nodeName Endpoint.nodeName PodSpec.nodeName PodSpec.nodeSelector Scheduling.nodeSelector
    Device.nodeName Device.nodeSelector ResourceSliceSpec.nodeName ResourceSliceSpec.nodeSelector
    CSIStorageCapacity.nodeTopology VolumeAttachmentSpec.nodeName ConfigMapNodeConfigSource.name`,
  'A controller writes it to point back at what the object serves or tells of': `
    ObjectReference.name ParentReference.name CSIStorageCapacity.storageClassName`,
  'It selects the Pods that the object owns, which its deletion takes along': `
    ReplicationControllerSpec.selector DaemonSetSpec.selector DeploymentSpec.selector ReplicaSetSpec.selector
    StatefulSetSpec.selector JobSpec.selector`,
  'It says what a rule applies to, and the rule works and is deleted the same with no match': `
    PodAffinityTerm.labelSelector PodAffinityTerm.namespaceSelector TopologySpreadConstraint.labelSelector
    MutatingWebhook.namespaceSelector MutatingWebhook.objectSelector ValidatingWebhook.namespaceSelector
    ValidatingWebhook.objectSelector NamedRuleWithOperations.resourceNames MatchResources.namespaceSelector
    MatchResources.objectSelector NetworkPolicyPeer.namespaceSelector NetworkPolicyPeer.podSelector
    NetworkPolicySpec.podSelector PodDisruptionBudgetSpec.selector PolicyRule.resourceNames ServiceAccountSubject.name
    ClusterTrustBundleProjection.labelSelector`,
  'It counts only until a volume is bound, which volumeName then names': 'PersistentVolumeClaimSpec.selector',
  'A webhook copies what it names into the Pod': 'WindowsSecurityContextOptions.gmsaCredentialSpecName',
  'It is followed by a rule of its own, since the target depends on a further object': `
    ServiceSpec.selector ServiceSpec.loadBalancerClass AggregationRule.clusterRoleSelectors Subject.name ParamRef.name
    ParamRef.selector`,
};
