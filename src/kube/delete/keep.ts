import { type Metadata, objectName } from '../objects/object.js';
import { markerOf } from './markers.js';
import { isListedIn, matcher, type Named } from './patterns.js';
import { holdsState } from './state.js';

/** Returns the object's keep marker as `key: value`, or undefined if it has none. */
export const keepMarker = (metadata: Metadata): string | undefined => markerOf(metadata, 'keep', 'hands-off');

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
function whyUndeletable(ref: Named, live?: Metadata): string | undefined {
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
