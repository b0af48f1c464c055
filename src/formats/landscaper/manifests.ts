import { isJsonObject, type Json, type JsonObject, listNames, valueAt, withValue } from '../../model/core/index.js';
import { deletionGroupOf, escapePlaceholders, NO_GROUP, objectsIn, quote } from '../../model/input/index.js';
import { hashText } from '../../support/index.js';
import type { Reading } from '../files/reading.js';
import type { YamlNode } from '../files/yaml-file.js';
import { KEEP } from './conversion.js';
import { deletionGroupsOf, GROUP_LISTS } from './deletion-groups.js';

type Annotations = Record<string, string>;

/** The annotation that makes the kubernetes provider follow each of Landscaper's manifest policies. */
const POLICIES = new Map<string, Annotations>([
  ['manage', {}],
  ['keep', { [KEEP]: 'true' }],
  ['ignore', { 'kapp.k14s.io/noop': '' }],
  ['fallback', { 'coppice/policy': 'fallback' }],
  ['immutable', { 'coppice/policy': 'immutable' }],
]);

/** Without these, an object would end up in another state, or be deleted without its precaution. */
const REFUSED = ['patchAfterDeployment', 'patchBeforeDelete'];

/** Returns the spec of the `kubernetes` item at `path`, or a string with the reason why there can be none. */
export function kubernetesSpec(config: YamlNode, path: string, reading: Reading): JsonObject | string {
  const entries = reading.list(config.get('manifests'));
  // A template can leave the list empty. Without the key, it is more likely misspelt.
  if (config.get('manifests').value === undefined)
    return 'its config has no manifests; list them under config.manifests';
  if (config.get('updateStrategy').text === 'merge') {
    return 'the updateStrategy "merge" is not supported, and live values would be overwritten; use the policy immutable, or remove it';
  }
  const noWait: Annotations = config.get('readinessChecks', 'disableDefault').value
    ? { 'kapp.k14s.io/disable-wait': '' }
    : {};
  const found: { node: YamlNode; object: Json; annotations: Annotations }[] = [];
  const ignoreFields: JsonObject[] = [];
  for (const entry of entries) {
    // The first version of this configuration lists bare objects.
    const isBare = entry.get('kind').isPresent;
    const manifest = isBare ? entry : entry.get('manifest');
    const policy = (isBare ? undefined : entry.get('policy').text) ?? 'manage';
    if (!POLICIES.has(policy))
      return `the manifest policy ${quote(policy)} is unknown; use ${[...POLICIES.keys()].join(', ')}`;
    const patch = REFUSED.find((name) => entry.get(name).isPresent);
    if (patch) return `${patch} is not supported; put the change into the manifest or a hook, or remove it`;
    const [atFirst, atLast] = [textsIn(entry.get('annotateBeforeCreate')), textsIn(entry.get('annotateBeforeDelete'))];
    const annotations = { ...atFirst, ...POLICIES.get(policy), ...noWait };
    if (Object.keys(atLast).length > 0) annotations['coppice/annotate-before-delete'] = JSON.stringify(atLast);
    // An ignored field is set only when its object is created.
    const paths = Object.keys(atFirst).map(pointerTo);
    for (const { object, at } of objectsIn(manifest.value ?? null)) {
      found.push({ node: manifest.get(...at), object, annotations });
      const { kind, name } = identityOf(object);
      if (paths.length > 0) ignoreFields.push({ kind, name, paths });
    }
  }
  const order = deletionOrder(
    config,
    path,
    found.map(({ object }) => object),
    reading,
  );
  const objects = found.map(({ node, object, annotations }, index) =>
    reading.from(node, escapePlaceholders(annotated(object, { ...annotations, ...order[index] }))),
  );
  return { objects, ...(ignoreFields.length > 0 && { ignoreFields }) };
}

const textsIn = ({ children }: YamlNode): Annotations =>
  Object.fromEntries(children.map(({ key, value }) => [String(key), String(value ?? '')]));

const pointerTo = (annotation: string): string =>
  `/metadata/annotations/${annotation.replaceAll('~', '~0').replaceAll('/', '~1')}`;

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
function deletionOrder(config: YamlNode, path: string, objects: Json[], reading: Reading): Annotations[] {
  const lists = deletionGroupsOf(config, reading);
  const leading = GROUP_LISTS.find((key) => lists[key]);
  if (!leading) return [];
  const identities = objects.map(identityOf);
  const placesBy = (key: keyof typeof lists): number[] => identities.map((each) => deletionGroupOf(lists[key], each));
  const order = placesBy(leading);
  const [onUninstall, onUpdate] = [placesBy('deletionGroups'), placesBy('deletionGroupsDuringUpdate')];
  for (const [key, places, others] of [
    ['deletionGroups', onUninstall, onUpdate],
    ['deletionGroupsDuringUpdate', onUpdate, onUninstall],
  ] as const) {
    const names = identities
      .filter((_, index) => places[index] === NO_GROUP && others[index] !== NO_GROUP)
      .map(({ kind, namespace, name }) => [kind, namespace, name].filter(Boolean).join('/'));
    const text = `what is in no group of ${key} stays both in an update and in an uninstall: ${listNames(names, 20)}`;
    if (names.length > 0) reading.warn(text, config.get(key));
  }
  if (lists.deletionGroupsDuringUpdate && String(onUpdate) !== String(order)) {
    reading.warn('an update deletes in the order of deletionGroups too', config.get('deletionGroupsDuringUpdate'));
  }
  // Group names are shared by all items, so they are derived from this item's path.
  const prefix = `coppice/${hashText(path).slice(0, 8)}`;
  const inUse = [...new Set(order)].filter((place) => place >= 0).sort((a, b) => a - b);
  return order.map((place, index) => {
    const previous = inUse[inUse.indexOf(place) - 1];
    return {
      // Landscaper leaves an object in place that is in no group.
      ...([onUninstall[index], onUpdate[index]].includes(NO_GROUP) && { [KEEP]: 'true' }),
      ...(place >= 0 && { 'kapp.k14s.io/change-group.deletion': `${prefix}-${place}` }),
      ...(previous !== undefined && {
        'kapp.k14s.io/change-rule.deletion': `delete after deleting ${prefix}-${previous}`,
      }),
    };
  });
}

function identityOf(object: Json): Parameters<typeof deletionGroupOf>[1] {
  const textAt = (...path: string[]): string => String(valueAt(object, path) ?? '');
  const [namespace, name] = [textAt('metadata', 'namespace'), textAt('metadata', 'name')];
  return { apiVersion: textAt('apiVersion'), kind: textAt('kind'), namespace, name };
}
