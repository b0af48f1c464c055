import type { KubeObject } from '../../../kube/index.js';
import { annotationsOf, labelsOf } from '../../../kube/index.js';
import { isJsonObject, type JsonObject } from '../../../model/core/index.js';
import { canonicalJson } from '../../../support/index.js';
import { KEEP_ORIGINAL, NUM_VERSIONS } from './names.js';

/**
 * Equal texts mean that one version serves for both objects. The name and the settings of versioning do not count,
 * nor does the way in which a Secret is written, since an imported one is only known as the server stores it.
 */
export function contentOf(object: KubeObject): string {
  const { [NUM_VERSIONS]: _count, [KEEP_ORIGINAL]: _original, ...annotations } = annotationsOf(object);
  const metadata = { ...object.metadata, name: '', creationTimestamp: null, annotations, labels: labelsOf(object) };
  return canonicalJson({ ...(object.kind === 'Secret' ? asStored(object) : object), metadata });
}

function asStored({ stringData, data, type = 'Opaque', ...secret }: KubeObject): JsonObject {
  const encoded = Object.entries(isJsonObject(stringData) ? stringData : {}).map(([key, text]) => [
    key,
    Buffer.from(String(text)).toString('base64'),
  ]);
  return { ...secret, type, data: { ...(isJsonObject(data) && data), ...Object.fromEntries(encoded) } };
}
