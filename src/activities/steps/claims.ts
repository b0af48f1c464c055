import type { Claim } from '../../model/input/index.js';
import type { StoredPlan } from '../../model/run/index.js';
import { coverers, readRecords, sharers } from '../../store/index.js';
import type { Work } from './turn.js';

const nodesByPlan = new WeakMap<StoredPlan, Map<string, number>>();

/** Returns the orphan's node in the delete graph, or undefined if `key` is not an orphan of this plan. */
export function orphanNode(plan: StoredPlan, key: string): number | undefined {
  const nodes = nodesByPlan.get(plan) ?? new Map(plan.orphans.map((orphan, node) => [orphan, node]));
  nodesByPlan.set(plan, nodes);
  return nodes.get(key);
}

/** Returns all installations' claims on these keys, except the claims of the thing `ownKey`. */
export async function claimsOn({ runtime, run, plan }: Work, ownKey: string, keys: string[]): Promise<Claim[]> {
  const { db } = runtime.store;
  const { installation } = run;
  const own = [...(await readRecords(db, installation, keys))].map(([key, record]) => ({ key, installation, record }));
  const others = [await sharers(db, installation, keys), await coverers(db, keys)].flatMap((claims) =>
    [...claims.values()].flat(),
  );
  return [...own, ...others]
    .filter(({ record }) => record.key !== ownKey)
    .map(({ key, record, installation: claimant }) => {
      const node = claimant === installation ? orphanNode(plan, record.key) : undefined;
      const kind = node === undefined ? undefined : plan.graphs.delete[node]?.kind;
      return {
        key,
        installation: claimant,
        item: record.name,
        uid: record.uid,
        handle: record.handle,
        due: kind === 'quick' || kind === 'slow',
        abandoning: kind === 'abandon',
      };
    });
}
