import type { ContentChange } from '../../model/input/index.js';
import { runsToCompletion } from '../jobs/outcome.js';
import { isContainer } from '../objects/kinds.js';
import { type KubeObject, kindOf, type ObjectRef, objectName } from '../objects/object.js';
import { annotationsOf } from '../objects/paths.js';

const HELM_HOOK = 'helm.sh/hook';
const ARGO_HOOK = 'argocd.argoproj.io/hook';

/** Helm's names for the moments at which hooks run, and `sync` and `sync-fail` for two that only Argo CD has. */
export type HookPhase =
  `${'pre' | 'post'}-${'install' | 'upgrade' | 'rollback' | 'delete'}` | 'test' | 'sync' | 'sync-fail';

export type DeletePolicy = 'before-creation' | 'succeeded' | 'failed';

export interface Hook {
  /** Empty for a hook that never runs, such as Argo CD's `Skip`. */
  phases: HookPhase[];
  weight: number;
  policies: DeletePolicy[];
  /** The entries of the hook annotation that name no phase. */
  unknown: string[];
}

const HELM_PHASES = new Map<string, HookPhase[]>([
  ...['install', 'upgrade', 'rollback', 'delete']
    .flatMap((action) => [`pre-${action}`, `post-${action}`] as HookPhase[])
    .map((phase): [string, HookPhase[]] => [phase, [phase]]),
  ['test', ['test']],
  ['test-success', ['test']],
  ['test-failure', ['test']],
]);

/** To Argo CD, an install, an upgrade and a rollback are all a sync. */
const ARGO_PHASES = new Map<string, HookPhase[]>([
  ['PreSync', ['pre-install', 'pre-upgrade', 'pre-rollback']],
  ['Sync', ['sync']],
  ['PostSync', ['post-install', 'post-upgrade', 'post-rollback']],
  ['SyncFail', ['sync-fail']],
  ['PreDelete', ['pre-delete']],
  ['PostDelete', ['post-delete']],
  ['Skip', []],
]);

const POLICIES = new Map<string, DeletePolicy>([
  ['before-hook-creation', 'before-creation'],
  ['hook-succeeded', 'succeeded'],
  ['hook-failed', 'failed'],
  ['beforehookcreation', 'before-creation'],
  ['hooksucceeded', 'succeeded'],
  ['hookfailed', 'failed'],
]);

/** `any` reads both tools' annotations and prefers Argo CD's, as Argo CD does. `helm` reads only Helm's, as Helm does. */
export type HookDialect = 'any' | 'helm';

/** Reads an object's hook annotations. Returns undefined if it is no hook. */
export function hookOf(object: KubeObject, dialect: HookDialect = 'any'): Hook | undefined {
  const annotations = annotationsOf(object);
  const entries = (key: string): string[] =>
    (dialect === 'helm' && !key.startsWith('helm.sh/') ? '' : String(annotations[key] ?? ''))
      .split(',')
      .map((entry) => entry.trim())
      .filter(Boolean);
  if (!annotations[ARGO_HOOK] && !annotations[HELM_HOOK]) return undefined;
  const argo = entries(ARGO_HOOK);
  // Helm 2's crd-install marks an ordinary object.
  const helm = entries(HELM_HOOK)
    .map((entry) => entry.toLowerCase())
    .filter((entry) => entry !== 'crd-install');
  const [names, known] = argo.length > 0 ? [argo, ARGO_PHASES] : [helm, HELM_PHASES];
  if (names.length === 0) return undefined;
  const weights = [...entries('argocd.argoproj.io/sync-wave'), ...entries('helm.sh/hook-weight')];
  const policies = [...entries(`${ARGO_HOOK}-delete-policy`), ...entries(`${HELM_HOOK}-delete-policy`)].flatMap(
    (entry) => POLICIES.get(entry.toLowerCase()) ?? [],
  );
  return {
    phases: [...new Set(names.flatMap((name) => known.get(name) ?? []))],
    weight: weights.map(Number).find(Number.isInteger) ?? 0,
    policies: policies.length > 0 ? policies : ['before-creation'],
    unknown: names.filter((name) => !known.has(name)),
  };
}

/** A hook's name, or its `generateName`. */
export const hookName = ({ metadata }: KubeObject): string => metadata.name ?? metadata.generateName;

/**
 * Returns the hooks of one phase in the order in which they run: by weight, and then by name. Within a weight, what
 * the others may need comes first: Namespaces and CRDs, then other objects, then Jobs and Pods. Helm itself goes by the name alone.
 */
export function hooksFor(phase: HookPhase, objects: KubeObject[], dialect: HookDialect = 'any'): KubeObject[] {
  const rank = (object: KubeObject): number => {
    const ref = kindOf(object);
    if (dialect === 'helm') return 0;
    return runsToCompletion(ref) ? 2 : Number(!isContainer(ref));
  };
  return objects
    .flatMap((object) => {
      const hook = hookOf(object, dialect);
      return hook?.phases.includes(phase) ? [{ object, weight: hook.weight, name: hookName(object) }] : [];
    })
    .sort(
      (a, b) =>
        a.weight - b.weight || rank(a.object) - rank(b.object) || Number(a.name > b.name) - Number(a.name < b.name),
    )
    .map(({ object }) => object);
}

/** How a plan lists a hook that an apply runs. */
export const hookChange = (ref: ObjectRef, object: KubeObject, dialect?: HookDialect): ContentChange => ({
  object: objectName(ref),
  change: 'hook',
  detail: `hook: ${hookOf(object, dialect)?.phases.join(', ')}`,
});
