// The objects that a revision's content names.

import { LRUCache } from 'lru-cache';
import {
  type HookPhase,
  hookOf,
  type KubeObject,
  kindName,
  kindOf,
  secretsOf,
  withoutNulls,
  withoutServerFields,
} from '../../../kube/index.js';
import { isJsonObject, type Json, PermanentError } from '../../../model/core/index.js';
import { parseDocuments } from '../../../support/yaml/index.js';
import { secretValues } from '../secrets.js';
import type { Content } from './history.js';

const parsed = new LRUCache<string, KubeObject[]>({
  maxSize: 32 * 1024 * 1024,
  sizeCalculation: (_, manifest) => manifest.length + 1,
  ttl: 60_000,
  ttlAutopurge: true,
  memoMethod: (manifest) => manifest.split(/^---/m).flatMap(parseDocument),
});

export const objectsOf = (manifest = ''): KubeObject[] => parsed.memo(manifest);

function parseDocument(text: string): KubeObject[] {
  try {
    return parseDocuments(text).flatMap(objectsIn);
  } catch (error) {
    const source = /^# Source: (.*)/m.exec(text)?.[1] ?? 'the manifest';
    throw new PermanentError(`what Helm made of ${source} is no manifest: ${(error as Error).message}`);
  }
}

function objectsIn(value: Json | undefined): KubeObject[] {
  if (value == null || (isJsonObject(value) && Object.keys(value).length === 0)) return [];
  if (!isJsonObject(value) || typeof value.apiVersion !== 'string' || typeof value.kind !== 'string') {
    throw new Error('an object needs apiVersion and kind');
  }
  if (value.kind === 'List' || (value.kind.endsWith('List') && 'items' in value)) {
    return Array.isArray(value.items) ? value.items.flatMap(objectsIn) : [];
  }
  const { status: _, ...object } = value;
  const metadata = withoutServerFields(withoutNulls({ metadata: value.metadata ?? {} } as KubeObject)).metadata;
  if (!metadata.name && !(metadata.generateName && hookOf(value as KubeObject)))
    throw new Error(`a ${value.kind} has no name`);
  return [
    { ...object, metadata: { ...metadata, ...(metadata.name && { name: String(metadata.name) }) } } as KubeObject,
  ];
}

/** Helm takes a hook of Argo CD's for an ordinary object, and would run a clean-up Job at install. */
function isDeferredHook(object: KubeObject): boolean {
  const phases = hookOf(object)?.phases ?? [];
  return phases.length > 0 && phases.every((phase) => phase.endsWith('-delete') || phase === 'sync-fail');
}

/** The objects that an apply of the revision applies. */
export const ordinaryObjects = ({ manifest }: Content): KubeObject[] =>
  objectsOf(manifest).filter((object) => !isDeferredHook(object));

const POLICY_NAMES = { 'before-creation': 'before-hook-creation', succeeded: 'hook-succeeded', failed: 'hook-failed' };

/** The revision's hooks. Those that only Argo CD's annotations mark as delete hooks get Helm's. */
export function hookObjects({ manifest, hooks }: Content): KubeObject[] {
  const deferred = objectsOf(manifest)
    .filter(isDeferredHook)
    .map((object) => {
      const { phases = [], weight = 0, policies = [] } = hookOf(object) ?? {};
      const annotations = {
        ...object.metadata.annotations,
        'helm.sh/hook': phases.join(),
        'helm.sh/hook-weight': String(weight),
        'helm.sh/hook-delete-policy': policies.map((policy) => POLICY_NAMES[policy]).join(),
      };
      return { ...object, metadata: { ...object.metadata, annotations } };
    });
  return [...(hooks ?? []).flatMap((hook) => objectsOf(hook.manifest)), ...deferred];
}

export const phasesOf = (hook: KubeObject): HookPhase[] => hookOf(hook, 'helm')?.phases ?? [];

/** Names an object within a revision without asking whether its kind has namespaces. */
const idOf = (object: KubeObject, namespace: string): string =>
  [kindName(kindOf(object)), object.metadata.namespace || namespace, object.metadata.name].join('/');

/** The ordinary objects by `idOf`. Of two with one id the later wins, as under Helm. */
export const byId = (content: Content, namespace: string): Map<string, KubeObject> =>
  new Map(ordinaryObjects(content).map((object) => [idOf(object, namespace), object]));

/** The values to mask in what is said of a revision's objects. */
export const secretsIn = (content: Content): string[] => [
  ...secretValues(content.config ?? {}),
  ...[...ordinaryObjects(content), ...hookObjects(content)].flatMap(secretsOf),
];
