import { contentsOf, type ThingRecord } from '../../model/core/index.js';
import type { Claim } from '../../model/input/index.js';
import { describeClaim } from '../../model/ownership/index.js';
import type { StoredPlan } from '../../model/run/index.js';
import { coverers, readRecords, sharers } from '../../store/index.js';
import type { Work } from './operation.js';

const indexes = new WeakMap<StoredPlan, { nodes: Map<string, number>; leaving: Set<string> }>();

function indexOf(plan: StoredPlan): { nodes: Map<string, number>; leaving: Set<string> } {
  const index = indexes.get(plan) ?? {
    nodes: new Map(plan.orphans.map((orphan, node) => [orphan, node])),
    leaving: new Set(plan.contents?.leaving),
  };
  indexes.set(plan, index);
  return index;
}

/** Returns the orphan's node in the delete graph, or undefined if `key` is not an orphan of this plan. */
export const orphanNode = (plan: StoredPlan, key: string): number | undefined => indexOf(plan).nodes.get(key);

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
    .map((claim) => {
      if (claim.installation !== installation) return describeClaim(claim);
      const node = orphanNode(plan, claim.record.key);
      const kind = node === undefined ? undefined : plan.graphs.delete[node]?.kind;
      return describeClaim(claim, kind, indexOf(plan).leaving.has(claim.key));
    });
}

/** The keys that a record claims: its own, and those of the things inside it. */
export const claimedKeys = (record: ThingRecord): string[] => [record.key, ...contentsOf(record)];
