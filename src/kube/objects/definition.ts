import { valueAt } from '../../model/core/index.js';
import type { Resource } from '../api/discovery.js';
import type { KubeObject } from './object.js';

type Version = { name: string; served?: boolean; storage?: boolean };

/** The kind that a CustomResourceDefinition defines. Its `version` is '' if none is served. */
export function definedBy(crd: KubeObject): Resource {
  const field = (...path: string[]): string => String(valueAt(crd, ['spec', ...path]) ?? '');
  const versions = valueAt(crd, ['spec', 'versions']);
  const served = (Array.isArray(versions) ? (versions as Version[]) : []).filter((version) => version?.served);
  return {
    group: field('group'),
    kind: field('names', 'kind'),
    plural: field('names', 'plural'),
    namespaced: field('scope') !== 'Cluster',
    verbs: [],
    // Reading the stored version needs no conversion webhook.
    version: (served.find(({ storage }) => storage) ?? served[0])?.name ?? '',
  };
}
