import type { DeletionGroups } from '../../model/input/index.js';
import type { Reading } from '../files/reading.js';
import type { YamlNode } from '../files/yaml-file.js';

type Selectors = DeletionGroups[number];

/** The list for an uninstall, and the list for the objects that an update drops. */
export const GROUP_LISTS = ['deletionGroups', 'deletionGroupsDuringUpdate'] as const;

const PREDEFINED = new Map<string, Selectors>([
  ['namespaced-resources', [{ scope: 'namespaced' }]],
  ['cluster-scoped-resources', [{ scope: 'cluster' }]],
  ['crds', [{ scope: 'crds' }]],
  ['empty', []],
]);

/** Converts the lists of deletion groups in a deploy item's config. An empty list counts as absent. */
export function deletionGroupsOf(
  config: YamlNode,
  reading: Reading,
): Partial<Record<(typeof GROUP_LISTS)[number], DeletionGroups>> {
  return Object.fromEntries(
    GROUP_LISTS.flatMap((key) => {
      const groups = reading.list(config.get(key)).map((group) => selectorsOf(group, reading));
      return groups.length > 0 ? [[key, groups]] : [];
    }),
  );
}

function selectorsOf(group: YamlNode, reading: Reading): Selectors {
  const [predefined, custom] = [group.get('predefinedResourceGroup'), group.get('customResourceGroup')];
  for (const field of [...predefined.children, ...custom.children].filter(({ value }) => value)) {
    if (field.key === 'forceDelete') reading.warn('forceDelete is ignored: Coppice removes no finalizers', field);
    if (field.key === 'deleteAllResources' || field.key === 'targetName') {
      reading.warn(`${field.key} is ignored: Coppice deletes only what it created`, field);
    }
  }
  // A group for another Target matches none of the item's own objects.
  if (custom.get('targetName').text) return [];
  if (custom.map) return reading.list(custom.get('resources')).map((each) => selectorOf(each, reading));
  const selectors = PREDEFINED.get(predefined.get('type').text ?? '');
  if (selectors) return selectors;
  const types = [...PREDEFINED.keys()].join(', ');
  reading.problem(`expected a customResourceGroup, or a predefinedResourceGroup of type ${types}`, group);
  return [];
}

function selectorOf(resource: YamlNode, reading: Reading): Selectors[number] {
  const textsAt = (key: string): string[] => reading.list(resource.get(key)).map(({ text }) => text ?? '');
  const [names, namespaces] = [textsAt('names'), textsAt('namespaces')];
  return {
    // In Landscaper, an entry that lacks one of these two matches nothing.
    apiVersion: resource.get('apiVersion').text ?? '',
    kind: resource.get('kind').text ?? '',
    ...(names.length > 0 && { names }),
    ...(namespaces.length > 0 && { namespaces }),
  };
}
