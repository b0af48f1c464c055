import { type GroupKind, kindName } from '../objects/object.js';

const LOSSES = new Map([
  ['PersistentVolumeClaim', 'the data on its volume'],
  ['PersistentVolume', 'the data on it'],
  ['Namespace', 'everything in it'],
  ['CustomResourceDefinition.apiextensions.k8s.io', 'every object of its kind'],
]);

/** Returns what is lost with an object of this kind, or undefined if applying it again would bring all of it back. */
export const lossOf = (kind: GroupKind): string | undefined => LOSSES.get(kindName(kind));

/** Whether the object has data of its own. A Namespace or a CRD is deleted only once it is empty. */
export const isVolume = (kind: GroupKind): boolean =>
  ['PersistentVolumeClaim', 'PersistentVolume'].includes(kindName(kind));
