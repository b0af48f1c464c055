import { type KubeObject, objectsOutOfScope } from '../../../kube/index.js';
import { requireInScope } from '../../../model/input/index.js';
import type { Site } from '../record/site.js';
import type { ReleaseSpec } from '../schema.js';
import { declareIn } from './declare.js';

/**
 * Throws unless the objects are in the release's scope. Steps ask as well as the plan: a rendering may depend on
 * imports, and Helm's record is in a Namespace that the tenant can write to.
 */
export async function requireObjectsInScope(site: Site<ReleaseSpec>, objects: () => KubeObject[]): Promise<void> {
  const { namespaces } = site.spec;
  if (namespaces) requireInScope(objectsOutOfScope({ namespaces }, await declareIn(site, objects())));
}
