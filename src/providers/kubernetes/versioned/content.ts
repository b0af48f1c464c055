import { annotationsOf, isSecret, type KubeObject, labelsOf, withoutStringData } from '../../../kube/index.js';
import type { JsonObject } from '../../../model/core/index.js';
import { canonicalJson } from '../../../support/index.js';
import { KEEP_ORIGINAL, NUM_VERSIONS } from './names.js';

/**
 * Returns a text that is equal for two objects if they can share a version. It leaves out the name and the versioning
 * annotations. A Secret's `stringData` counts as `data`, because an imported Secret is known only in its stored form.
 */
export function contentOf(object: KubeObject): string {
  const { [NUM_VERSIONS]: _count, [KEEP_ORIGINAL]: _original, ...annotations } = annotationsOf(object);
  const metadata = { ...object.metadata, name: '', creationTimestamp: null, annotations, labels: labelsOf(object) };
  return canonicalJson({ ...(isSecret(object) ? asStored(object) : object), metadata });
}

function asStored(object: KubeObject): JsonObject {
  const { stringData: _, data, type = 'Opaque', ...secret } = withoutStringData(object);
  return { ...secret, type, data: data ?? {} };
}
