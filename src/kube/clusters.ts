import type { ThingRecord } from '../model/core/index.js';
import type { ExpandContext, Expansion } from '../model/input/index.js';
import { connect } from './api/connect.js';
import type { Connection } from './api/connection.js';
import { abortable } from './api/shared-call.js';
import type { Target } from './object.js';

const OFFLINE_CLUSTER = 'offline';

/** Where an item's objects go. */
export interface ItemTarget extends Target {
  /** For objects and items that name none. */
  namespace: string;
  /** The file names no context for the item, so the cluster depends on how the run was started. */
  viaDefault: boolean;
  /** None when planning offline. */
  connection?: Connection;
}

type RecordedTarget = Target & { viaDefault?: boolean };
type Cluster = NonNullable<Expansion<unknown>['clusters']>[number];

/** A run that only deletes must start even if the cluster is silent. */
const PATIENCE_MS = 5000;

const targets = new WeakMap<ExpandContext, Map<string | undefined, Promise<ItemTarget>>>();

/** Asks each context's cluster for its id, once for a plan. */
export function targetFor(itemContext: string | undefined, plan: ExpandContext): Promise<ItemTarget> {
  const known = targets.get(plan) ?? new Map<string | undefined, Promise<ItemTarget>>();
  const context = itemContext ?? plan.context;
  const target = known.get(context) ?? findTarget(context, plan);
  targets.set(plan, known.set(context, target));
  return target;
}

async function findTarget(context: string | undefined, plan: ExpandContext): Promise<ItemTarget> {
  const viaDefault = context === plan.context;
  if (plan.offline) {
    const cluster = viaDefault ? OFFLINE_CLUSTER : `${OFFLINE_CLUSTER}-${encodeURIComponent(String(context))}`;
    return { cluster, context: context ?? '', namespace: plan.namespace ?? 'default', viaDefault };
  }
  const connection = await connect(context);
  const namespace = plan.namespace ?? connection.namespace;
  const cluster = await identify(connection, namespace, recordedTargets(plan.recorded.values()));
  return { cluster, context: connection.context, namespace, viaDefault, connection };
}

/** A recorded id that still fits wins, so that keys stay the same when the account's rights grow. */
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

/** The clusters of these items and records. Never fails for a cluster that only records speak of. */
export async function clustersOf(
  declared: ItemTarget[],
  records: Iterable<ThingRecord>,
  plan: ExpandContext,
): Promise<Cluster[]> {
  const recorded = recordedTargets(records);
  const reached = [...declared];
  if (recorded.some(({ viaDefault }) => viaDefault) && !declared.some(({ viaDefault }) => viaDefault)) {
    const current = abortable(targetFor(undefined, plan), AbortSignal.timeout(PATIENCE_MS), 'the default cluster');
    await current.then((target) => reached.push(target)).catch(() => undefined);
  }
  const clusters = new Map<string, Cluster>();
  for (const { cluster: id, context } of recorded) clusters.set(id, { id, description: context, isDefault: false });
  for (const { cluster: id, connection, viaDefault } of reached) {
    const isDefault = viaDefault || clusters.get(id)?.isDefault === true;
    clusters.set(id, { id, description: connection?.description ?? 'not contacted', isDefault });
  }
  return [...clusters.values()];
}
