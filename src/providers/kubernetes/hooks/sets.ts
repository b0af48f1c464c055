import {
  connectTo,
  type HookPhase,
  type InputObject,
  ignoring,
  isContainer,
  podTemplateOf,
  whyKept,
} from '../../../kube/index.js';
import { MultiMap } from '../../../model/core/index.js';
import { type ExpandContext, importsUsedIn, placeholderFor, type Thing } from '../../../model/input/index.js';
import { hashOf } from '../../../support/index.js';
import { HOOKS_TYPE, type HookSetSpec, isDeleteMoment, type Moment } from './spec.js';
import { type DeclaredHook, thingNameOf } from './split.js';

export interface HookSet {
  thing: Thing<HookSetSpec>;
  hooks: DeclaredHook[];
}

/** One item's hook sets, in the order in which they run, and its ordinary objects. */
export interface HookedItem {
  sets: HookSet[];
  objects: InputObject[];
  /** The key of the graph node that stands for all of `objects`. */
  groupKey: string;
}

const PHASES: [Moment, HookPhase[]][] = [
  ['pre-apply', ['pre-install', 'pre-upgrade', 'pre-rollback']],
  ['sync', ['sync']],
  ['post-apply', ['post-install', 'post-upgrade', 'post-rollback']],
  ['pre-delete', ['pre-delete']],
  ['post-delete', ['post-delete']],
];

/** How many of an item's objects are looked at to tell whether the item exists, or stays. */
const SAMPLE = 20;

/** Groups one item's hooks into sets. `hooks` must not be empty. */
export async function hookedItem(
  hooks: DeclaredHook[],
  objects: InputObject[],
  plan: ExpandContext,
): Promise<HookedItem> {
  const { item = '', ref, context, at, facts } = hooks[0] as DeclaredHook;
  const { cluster } = ref;
  const prefix = `${HOOKS_TYPE}@${plan.installation}/${item}#${cluster}`;
  // The group is recorded before any step, so its key remembers `existed` even if the first run fails at once.
  const groupKey = (existed: boolean): string => `group:${hashOf([prefix, existed])}`;
  const existed =
    !plan.recorded.has(groupKey(false)) && (plan.recorded.has(groupKey(true)) || (await anyExists(objects, plan)));
  const manifests = [...objects, ...hooks.filter(runsOnApply)].map(({ object }) => object);
  // The placeholders make the hooks run again when a value changes that any object of the item imports.
  const trigger = [hashOf(manifests), ...importsUsedIn(manifests).map(placeholderFor)];

  const sets = [...byMoment(hooks)].map(([label, members]): HookSet => {
    const moment = (label.startsWith('sync') ? 'sync' : label) as Moment;
    const spec: HookSetSpec = { cluster, context, moment, existed, hooks: members.map(({ object }) => object) };
    if (isDeleteMoment(moment)) {
      spec.skipIfStaying = witnessesAmong(objects);
    } else if (members.some(runsAfterInstall)) {
      spec.trigger = trigger;
    }
    const name = [item, 'Hooks', label].filter(Boolean).join('/');
    const key = `${prefix}/${label}`;

    const thing = { type: HOOKS_TYPE, key, name, item, spec, at, outputAt: ['Hooks', label] };
    return { thing: { ...thing, facts: { ...facts, cluster, context, item, moment } }, hooks: members };
  });
  return { sets, objects, groupKey: groupKey(existed) };
}

function byMoment(hooks: DeclaredHook[]): MultiMap<DeclaredHook> {
  const sets = new MultiMap<DeclaredHook>();
  for (const [moment, phases] of PHASES) {
    for (const declared of hooks.filter(({ hook }) => hook.phases.some((phase) => phases.includes(phase)))) {
      sets.add(moment === 'sync' ? `sync-wave-${declared.hook.weight}` : moment, declared);
    }
  }
  return sets;
}

const runsOnApply = ({ hook }: DeclaredHook): boolean => hook.phases.some((phase) => !phase.endsWith('-delete'));

const runsAfterInstall = ({ hook }: DeclaredHook): boolean =>
  hook.phases.some((phase) => /sync|upgrade|rollback/.test(phase));

/** Whether the item is installed already, by Coppice or by another tool. An existing Namespace or CRD proves nothing. */
async function anyExists(objects: InputObject[], plan: ExpandContext): Promise<boolean> {
  const telling = objects.filter(({ ref }) => !isContainer(ref));
  if (telling.some(({ key }) => plan.recorded.has(key))) return true;
  if (plan.offline) return false;
  const sample = telling.filter(({ ref, object }) => !whyKept(ref, object.metadata)).slice(0, SAMPLE);
  const found = sample.map(async ({ ref, context }) => {
    const connection = await connectTo({ cluster: ref.cluster, context });
    const resource = await connection.discovery.anyVersion(ref).catch(() => undefined);
    return resource && connection.get(resource, ref, { metadataOnly: true }).catch(ignoring(403));
  });
  return (await Promise.all(found)).some(Boolean);
}

/**
 * Returns the objects that show whether the application stays, in which case its delete hooks must not run. It stays if
 * any of its workloads does or, if it has no workload, if all of its objects do.
 */
function witnessesAmong(objects: InputObject[]): HookSetSpec['skipIfStaying'] {
  const removable = objects.filter(({ ref, object }) => !isContainer(ref) && !whyKept(ref, object.metadata));
  const workloads = removable.filter((declared) => podTemplateOf(declared));
  if (workloads.length > 0) return { which: 'any', keys: workloads.map(({ key }) => key) };
  return { which: 'all', keys: removable.slice(0, SAMPLE).map(({ key }) => key) };
}

/**
 * Returns an empty set for each recorded set of delete hooks that the file has dropped while its item stays. As an
 * orphan, the set would run its hooks. `clusterOf` has each declared item, with its cluster if it has any object.
 */
export function emptiedSets(
  declared: Set<string>,
  clusterOf: Map<string, string | undefined>,
  plan: ExpandContext,
): Thing<HookSetSpec>[] {
  return [...plan.recorded.values()].flatMap(({ key, name, type, facts }) => {
    if (type !== HOOKS_TYPE || declared.has(key)) return [];
    const { cluster, context, item, moment } = facts as Pick<HookSetSpec, 'cluster' | 'context' | 'moment'> & {
      item: string;
    };
    const itemStays = clusterOf.has(item) && (clusterOf.get(item) ?? cluster) === cluster;
    if (!isDeleteMoment(moment) || !itemStays) return [];
    const spec = { cluster, context, moment, hooks: [], existed: true };
    return [{ type, key, name, item, facts, spec, outputAt: ['Hooks', moment] }];
  });
}

/** Tells the user what a set that is new to the installation will run, and when. */
export function describeSet({ thing: { name, spec }, hooks }: HookSet): string {
  const names = hooks.map((declared) => thingNameOf({ ...declared, item: '' })).join(', ');
  return isDeleteMoment(spec.moment)
    ? `${name} is only recorded now. Its hooks run when the item is removed: ${names}.`
    : `${name} stands for the hooks ${names}.`;
}
