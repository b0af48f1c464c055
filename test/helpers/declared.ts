import { objectKey, refOf } from '../../src/kube/objects/object.js';

/** Manifests as the provider holds them once their cluster is settled. */
export const declare = (objects, { cluster = 'c', item = '' } = {}) =>
  objects.map((object, index) => {
    const ref = refOf({ cluster, object });
    return { key: objectKey(ref), ref, object, context: 'test', item, at: ['manifests', index] };
  });
