import { holds, MultiMap, type ThingRecord } from '../../model/core/index.js';
import type { StoredPlan } from '../../model/run/index.js';
import type { Use } from '../../providers/contract/index.js';
import {
  type Db,
  readRecords,
  readRecordsOfTypes,
  readSnapshot,
  readSteps,
  type StepScope,
} from '../../store/index.js';
import { orphanNode } from './claims.js';
import { keysOf, type Work } from './operation.js';

interface User {
  key: string;
  reason: string;
  /** Its place in the delete graph, if it is an orphan. */
  node: number | undefined;
}

export const isDeletedFirst = (plan: StoredPlan, key: string): boolean =>
  plan.graphs.delete[orphanNode(plan, key) ?? -1]?.first === true;

const usesOf = ({ runtime }: Work, { type, handle }: ThingRecord): Use[] =>
  (handle !== undefined && runtime.providers.get(type)?.uses?.(handle)) || [];

// The users cannot change during the deletions, which come after all applies, so they are read once for a plan.
const usersByPlan = new WeakMap<StoredPlan, MultiMap<User>>();

async function allUsers(work: Work, tx: Db): Promise<MultiMap<User>> {
  const { runtime, run, plan } = work;
  const known = usersByPlan.get(plan);
  if (known) return known;
  const types = [...runtime.providers.values()].filter(({ uses }) => uses).map(({ type }) => type);
  const records = await readRecordsOfTypes(tx, run.installation, types);
  const users = new MultiMap<User>();
  for (const record of records) {
    const { key, name } = record;
    for (const { to, why } of usesOf(work, record)) {
      users.add(to, { key, reason: `${name} still depends on it (${why})`, node: orphanNode(plan, key) });
    }
  }
  usersByPlan.set(plan, users);
  return users;
}

/** Returns, by key, why an orphan must stay: a declared or held thing reported during its apply that it uses it. */
export async function stillUsed(
  work: Work,
  tx: Db,
  scope: StepScope,
  orphans: ThingRecord[],
): Promise<Map<string, string>> {
  // Before the applies, what the declared things have reported is about to change.
  if (orphans.every(({ key }) => isDeletedFirst(work.plan, key))) return new Map();
  const users = await allUsers(work, tx);
  if (users.size === 0) return new Map();
  const uses = orphans.flatMap(({ key, covers = [] }) =>
    [key, ...covers].flatMap((used) => users.at(used)).flatMap((user) => (user.key === key ? [] : { of: key, user })),
  );
  const keys = uses.map(({ user }) => user.key);
  const nodes = uses.flatMap(({ user }) => user.node ?? []);
  const [present, states] = [await readRecords(tx, work.run.installation, keys), await readSteps(tx, scope, nodes)];
  const stays = ({ key, node }: User): boolean =>
    present.has(key) &&
    (node === undefined || work.plan.graphs.delete[node]?.kind === 'held' || states.get(node)?.outcome === 'held');
  return new Map(uses.filter(({ user }) => stays(user)).map(({ of, user }) => [of, user.reason]));
}

/** The declared and held things that refer to these keys inside the thing `ownKey`, as they will be once the pass has applied. */
export async function usersInside(work: Work, ownKey: string, keys: string[]): Promise<(Use & { item: string })[]> {
  const { runtime, run, plan } = work;
  const applied = plan.applies.flatMap((step) => step?.item ?? []);
  const going = plan.orphans.filter((_, node) => plan.graphs.delete[node]?.kind !== 'held');
  const changing = new Set([ownKey, ...going, ...keysOf(applied)]);
  const untouched = (await readSnapshot(runtime.store.db, run.installation)).records.filter(
    ({ key }) => !changing.has(key),
  );
  const byEdge = [...applied, ...untouched].flatMap(({ name, edges }) =>
    edges
      .filter((edge) => holds(edge) && edge.until === undefined)
      .flatMap(({ inner, why = 'depends on it' }) => (inner ? { item: name, to: inner, why } : [])),
  );
  const byUse = untouched.flatMap((record) => usesOf(work, record).map((use) => ({ ...use, item: record.name })));
  const wanted = new Set(keys);
  return [...byEdge, ...byUse].filter(({ to }) => wanted.has(to));
}
