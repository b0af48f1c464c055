import { type Metadata, objectName } from '../objects/object.js';
import { isListedIn, matcher, type Named } from './patterns.js';
import { RESOURCE_POLICY, withoutShield } from './shield.js';
import { holdsState } from './state.js';

type Matches = (value: string) => boolean;

const exactly =
  (wanted: string): Matches =>
  (value) =>
    value === wanted;
const loosely =
  (wanted: string): Matches =>
  (value) =>
    value.trim().toLowerCase() === wanted;

/** The annotations that tell other tools not to delete an object. Each value is matched as that tool matches it. */
const ANNOTATIONS = new Map<string, Matches>([
  ['kapp.k14s.io/delete-strategy', exactly('orphan')],
  ['argocd.argoproj.io/sync-options', (value) => /(^|,)\s*(Prune|Delete)=false\s*(,|$)/.test(value)],
  ['cli-utils.sigs.k8s.io/on-remove', exactly('keep')],
  ['client.lifecycle.config.k8s.io/deletion', exactly('detach')],
  [RESOURCE_POLICY, loosely('keep')],
  ['landscaper.gardener.cloud/delete-without-uninstall', exactly('true')],
]);

/** Flux accepts these markers as labels or as annotations. */
const FLUX = new Map<string, Matches>([
  ['kustomize.toolkit.fluxcd.io/prune', loosely('disabled')],
  ['kustomize.toolkit.fluxcd.io/reconcile', loosely('disabled')],
  ['kustomize.toolkit.fluxcd.io/ssa', loosely('ignore')],
]);

/** Returns the object's keep marker as `key: value`, or undefined if it has none. */
export function keepMarker(metadata: Metadata): string | undefined {
  const { annotations, labels } = withoutShield(metadata);
  return markerIn(annotations, ANNOTATIONS) ?? markerIn(annotations, FLUX) ?? markerIn(labels, FLUX);
}

/** Whether the object has Helm's keep marker, which is the only one that an uninstall follows. */
export const hasKeepPolicy = (metadata: Metadata): boolean =>
  loosely('keep')(String(withoutShield(metadata).annotations?.[RESOURCE_POLICY] ?? ''));

function markerIn(values: Metadata['labels'], markers: Map<string, Matches>): string | undefined {
  return Object.entries(values ?? {})
    .find(([key, value]) => markers.get(key)?.(String(value)))
    ?.join(': ');
}

const SYSTEM = matcher([
  'Namespace/default',
  'Namespace/kube-system',
  'Namespace/kube-public',
  'Namespace/kube-node-lease',
  'PriorityClass.scheduling.k8s.io/system-*',
]);

const RECREATED = matcher([
  'ServiceAccount/*/default',
  'ConfigMap/*/kube-root-ca.crt',
  'ConfigMap/kube-system/extension-apiserver-authentication',
  'Service/default/kubernetes',
  'Endpoints/default/kubernetes',
  'EndpointSlice.discovery.k8s.io/default/kubernetes',
  'ServiceCIDR.networking.k8s.io/kubernetes',
]);

/** Whether the control plane creates this object again as soon as it is deleted. */
export function isRecreated(ref: Named, live?: Metadata): boolean {
  return (
    RECREATED.test(objectName(ref, '', true)) ||
    live?.labels?.['kubernetes.io/bootstrapping'] === 'rbac-defaults' ||
    live?.annotations?.['apf.kubernetes.io/autoupdate-spec'] === 'true' ||
    (ref.kind === 'APIService' && live?.labels?.['kube-aggregator.kubernetes.io/automanaged'] !== undefined)
  );
}

/** Returns the reason why the object must never be deleted, or undefined if it may be. */
export function whyUndeletable(ref: Named, live?: Metadata): string | undefined {
  if (SYSTEM.test(objectName(ref, '', true))) return `it is a system ${ref.kind}`;
  if (holdsState(ref, live)) return "it holds Coppice's store";
  if (isRecreated(ref, live)) return 'the control plane would create it again';
  return isListedIn('COPPICE_KUBERNETES_KEEP', ref) ? 'COPPICE_KUBERNETES_KEEP lists it' : undefined;
}

/** Returns the reason to abandon the object instead of deleting it, or undefined if there is none. */
export function whyKept(ref: Named, metadata: Metadata): string | undefined {
  const marker = keepMarker(metadata);
  return marker ? `it is marked ${marker}` : whyUndeletable(ref, metadata);
}
