import { isJsonObject, type Json, type JsonObject, valueAt, withValue } from '../../model/core/index.js';
import { escapePlaceholders, objectsIn, quote } from '../../model/input/index.js';
import { hashText } from '../../support/index.js';
import type { Reading } from '../reading.js';
import type { Part } from '../yaml-file.js';
import { KEEP } from './conversion.js';

type Annotations = Record<string, string>;

/** The annotation that makes the kubernetes provider follow each of Landscaper's manifest policies. */
const POLICIES = new Map<string, Annotations>([
  ['manage', {}],
  ['keep', { [KEEP]: 'true' }],
  ['ignore', { 'kapp.k14s.io/noop': '' }],
  ['fallback', { 'coppice/policy': 'fallback' }],
  ['immutable', { 'coppice/policy': 'immutable' }],
]);

const NOT_FOLLOWED = ['annotateBeforeCreate', 'annotateBeforeDelete', 'patchAfterDeployment', 'patchBeforeDelete'];

/** Returns the spec of the `kubernetes` item at `path`, or a string with the reason why there can be none. */
export function kubernetesSpec(config: Part, path: string, reading: Reading): JsonObject | string {
  const entries = reading.list(config.get('manifests'));
  // A template can leave the list empty. Without the key, it is more likely misspelt.
  if (config.get('manifests').value === undefined)
    return 'its config has no manifests; list them under config.manifests';
  const noWait: Annotations = config.get('readinessChecks', 'disableDefault').value
    ? { 'kapp.k14s.io/disable-wait': '' }
    : {};
  const found: { part: Part; object: Json; annotations: Annotations }[] = [];
  for (const entry of entries) {
    // The first version of this configuration lists bare objects.
    const isBare = entry.get('kind').isPresent;
    const manifest = isBare ? entry : entry.get('manifest');
    const policy = (isBare ? undefined : entry.get('policy').text) ?? 'manage';
    if (!POLICIES.has(policy))
      return `the manifest policy ${quote(policy)} is unknown; use ${[...POLICIES.keys()].join(', ')}`;
    for (const step of NOT_FOLLOWED.map((name) => entry.get(name)).filter(({ isPresent }) => isPresent)) {
      reading.warn(`${step.key} is ignored`, step);
    }
    for (const { object, at } of objectsIn(manifest.value ?? null)) {
      found.push({ part: manifest.get(...at), object, annotations: { ...POLICIES.get(policy), ...noWait } });
    }
  }
  const order = deletionOrder(
    config,
    path,
    found.map(({ object }) => object),
    reading,
  );
  const objects = found.map(({ part, object, annotations }, index) =>
    reading.from(part, escapePlaceholders(annotated(object, { ...annotations, ...order[index] }))),
  );
  return { objects };
}

const annotated = (object: Json, annotations: Annotations): Json =>
  Object.entries(annotations).reduce(
    (result, [key, value]) =>
      isJsonObject(result) ? withValue(result, ['metadata', 'annotations', key], value) : result,
    object,
  );

/**
 * Expresses deletion groups as kapp's change rules, which order deletions in the same way. Returns the annotations of each
 * object. Landscaper has one list for an uninstall and one for an update, and Coppice records one order for both.
 */
function deletionOrder(config: Part, path: string, objects: Json[], reading: Reading): Annotations[] {
  const lists = ['deletionGroups', 'deletionGroupsDuringUpdate']
    .map((key) => reading.list(config.get(key)))
    .filter(({ length }) => length > 0);
  for (const group of lists.flat()) warnOfExtras(group, reading);
  const places = lists.map((groups) => objects.map((object) => groups.findIndex((group) => isIn(group, object))));
  const [order, other] = places;
  if (!order) return [];
  if (other && String(other) !== String(order)) {
    reading.warn('an update deletes in the order of deletionGroups too', config.get('deletionGroupsDuringUpdate'));
  }
  // Group names are shared by all items, so they are derived from this item's path.
  const prefix = `coppice/${hashText(path).slice(0, 8)}`;
  const inUse = [...new Set(order)].filter((place) => place >= 0).sort((a, b) => a - b);
  return order.map((place, index) => {
    const previous = inUse[inUse.indexOf(place) - 1];
    return {
      // Landscaper leaves an object in place that is in no group.
      ...(places.some((each) => each[index] === -1) && { [KEEP]: 'true' }),
      ...(place >= 0 && { 'kapp.k14s.io/change-group.deletion': `${prefix}-${place}` }),
      ...(previous !== undefined && {
        'kapp.k14s.io/change-rule.deletion': `delete after deleting ${prefix}-${previous}`,
      }),
    };
  });
}

const PREDEFINED = ['namespaced-resources', 'cluster-scoped-resources', 'crds', 'empty'];

function warnOfExtras(group: Part, reading: Reading): void {
  const [predefined, custom] = [group.get('predefinedResourceGroup'), group.get('customResourceGroup')];
  if (!custom.map && !PREDEFINED.includes(predefined.get('type').text ?? '')) {
    reading.problem(
      `expected a customResourceGroup, or a predefinedResourceGroup of type ${PREDEFINED.join(', ')}`,
      group,
    );
  }
  for (const field of [...predefined.children, ...custom.children].filter(({ value }) => value)) {
    if (field.key === 'forceDelete') reading.warn('forceDelete is ignored: Coppice removes no finalizers', field);
    if (field.key === 'deleteAllResources' || field.key === 'targetName') {
      reading.warn(`${field.key} is ignored: Coppice deletes only what it created`, field);
    }
  }
}

function isIn(group: Part, object: Json): boolean {
  const [apiVersion, kind] = [valueAt(object, ['apiVersion']), valueAt(object, ['kind'])];
  const [name, namespace] = [valueAt(object, ['metadata', 'name']), valueAt(object, ['metadata', 'namespace'])];
  const own = kind === 'CustomResourceDefinition' ? 'crds' : `${namespace ? 'namespaced' : 'cluster-scoped'}-resources`;
  if (group.get('predefinedResourceGroup', 'type').value === own) return true;
  const allows = ({ children }: Part, wanted: Json | undefined): boolean =>
    children.length === 0 || children.some(({ value }) => value === wanted);
  return group
    .get('customResourceGroup', 'resources')
    .children.some(
      (each) =>
        each.get('apiVersion').value === apiVersion &&
        each.get('kind').value === kind &&
        allows(each.get('names'), name) &&
        allows(each.get('namespaces'), namespace),
    );
}
