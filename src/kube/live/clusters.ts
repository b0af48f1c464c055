import type { ThingRecord } from '../../model/core/index.js';
import { cached } from '../../model/core/index.js';
import { type ExpandContext, type Expansion, requireInScope, scopeProblems } from '../../model/input/index.js';
import { connectKube } from '../api/connect.js';
import type { Connection } from '../api/connection.js';
import { KubeconfigError } from '../api/kubeconfig.js';
import { abortable } from '../api/shared-call.js';
import type { Target } from '../objects/object.js';

const OFFLINE_CLUSTER = 'offline';
/** Stands among an installation's `defaults` for the context of the items that name none. */
const DEFAULT = '';

/** The cluster and default namespace for an item's objects. */
export interface ItemTarget extends Target {
  /** The namespace to use if neither the object nor its item names one. */
  namespace: string;
  /** The file names no context for the item, so the cluster depends on how the run was started. */
  viaDefault: boolean;
  /** Undefined when planning offline. */
  connection?: Connection;
}

type RecordedTarget = Target & { viaDefault?: boolean };
type Cluster = NonNullable<Expansion<unknown>['clusters']>[number];

/** How long to wait for the default cluster. A run that only deletes must start even if the cluster does not answer. */
const TIMEOUT_MS = 5000;

const targets = new WeakMap<ExpandContext, Map<string | undefined, Promise<ItemTarget>>>();

/** Resolves an item's context to a cluster. Each context is asked for its cluster's id once for each plan. */
export function targetFor(itemContext: string | undefined, plan: ExpandContext): Promise<ItemTarget> {
  const known = cached(targets, plan, () => new Map());
  const context = itemContext ?? plan.context;
  return cached(known, context, () => findInScope(context, plan));
}

async function findInScope(context: string | undefined, plan: ExpandContext): Promise<ItemTarget> {
  const check = (name: string, subject: string): void =>
    requireInScope(scopeProblems(plan.scope, 'contexts', name, { subject }));
  if (context !== undefined) check(context, 'the installation');
  const target = await findTarget(context, plan);
  if (target.connection) check(target.context, 'an item that names no context');
  return target;
}

async function findTarget(context: string | undefined, plan: ExpandContext): Promise<ItemTarget> {
  const viaDefault = context === plan.context;
  if (plan.offline) {
    const cluster = viaDefault ? OFFLINE_CLUSTER : `${OFFLINE_CLUSTER}-${encodeURIComponent(String(context))}`;
    return { cluster, context: context ?? '', namespace: plan.namespace ?? 'default', viaDefault };
  }
  const recorded = recordedTargets(plan.recorded.values());
  const remembered = plan.defaults?.[viaDefault ? DEFAULT : String(context)];
  const reach = async (connection: Connection): Promise<ItemTarget> => {
    const namespace = plan.namespace ?? remembered?.namespace ?? connection.namespace;
    const cluster = await identify(connection, namespace, recorded);
    return { cluster, context: connection.context, namespace, viaDefault, connection };
  };
  const target = await reach(await connectKube(context));
  const earlier = context === undefined ? remembered?.context : undefined;
  // Another current context of the same cluster may have other rights, so the installation keeps the one that it had.
  // One of another cluster is for the run to refuse.
  if (!earlier || earlier === target.context || !recorded.some(({ cluster }) => cluster === target.cluster))
    return target;
  return connectKube(earlier).then(reach, (error) =>
    error instanceof KubeconfigError ? target : Promise.reject(error),
  );
}

/**
 * Returns the cluster's id. A recorded id that still matches is preferred, so that keys do not change when the account
 * gains the right to read kube-system.
 */
async function identify(connection: Connection, namespace: string, recorded: RecordedTarget[]): Promise<string> {
  const best = await connection.identity.find(namespace);
  const ids = new Set(recorded.map(({ cluster }) => cluster));
  if (ids.has(best)) return best;
  for (const id of ids) {
    if (await connection.identity.is(id).catch(() => false)) return id;
  }
  return best;
}

function recordedTargets(records: Iterable<ThingRecord>): RecordedTarget[] {
  const found = new Map<string, RecordedTarget>();
  for (const { facts } of records) {
    if (typeof facts?.cluster !== 'string') continue;
    found.set(`${facts.cluster} ${facts.viaDefault}`, facts as RecordedTarget);
  }
  return [...found.values()];
}

/**
 * Lists the clusters of the declared items and of the records. An unreachable cluster that only records use is no
 * error.
 */
export async function clustersOf(
  declared: ItemTarget[],
  records: Iterable<ThingRecord>,
  plan: ExpandContext,
): Promise<Cluster[]> {
  const recorded = recordedTargets(records);
  const reached = [...declared];
  if (recorded.some(({ viaDefault }) => viaDefault) && !declared.some(({ viaDefault }) => viaDefault)) {
    const current = abortable(targetFor(undefined, plan), AbortSignal.timeout(TIMEOUT_MS), 'the default cluster');
    await current.then((target) => reached.push(target)).catch(() => undefined);
  }
  const clusters = new Map<string, Cluster>();
  for (const { cluster: id, context } of recorded) {
    const connection = plan.offline ? undefined : await connectKube(context).catch(() => undefined);
    clusters.set(id, { id, description: connection?.description ?? context, isDefault: false });
  }
  for (const target of reached) {
    const { cluster: id, context, namespace, connection, viaDefault } = target;
    const [known, isDeclared] = [clusters.get(id), declared.includes(target)];
    const description = (!isDeclared && known?.description) || (connection?.description ?? 'not contacted');
    const isDefault = viaDefault || known?.isDefault === true;
    const defaults = { ...known?.defaults, [viaDefault ? DEFAULT : context]: { context, namespace } };
    clusters.set(id, { id, description, isDefault, defaults, ...(!known && !isDeclared && { isUnused: true }) });
  }
  return [...clusters.values()];
}
