import { cached, NONE, type ThingRecord } from '../../model/core/index.js';
import type { Claim } from '../../model/input/index.js';
import { describeClaim, isOnlyIntent, sameThing } from '../../model/ownership/index.js';
import type { StepNode } from '../../model/plan/index.js';
import type { StoredPlan } from '../../model/run/index.js';
import { coverers, type Db, readRecords, sharers } from '../../store/index.js';
import { canonicalJson } from '../../support/index.js';
import type { Work } from './operation.js';
import { keysOf } from './operation.js';

const indexes = new WeakMap<StoredPlan, Map<string, number>>();

/** Returns the orphan's place in the delete graph, or undefined if `key` is not an orphan of this plan. */
export function placeOf(plan: StoredPlan, key: string): number | undefined {
  const index = cached(indexes, plan, () => new Map(plan.orphans.map((orphan, node) => [orphan, node])));
  return index.get(key);
}

const orphanNode = (plan: StoredPlan, key: string): StepNode | undefined =>
  plan.graphs.delete[placeOf(plan, key) ?? NONE];

export const isDue = (plan: StoredPlan, key: string): boolean => (orphanNode(plan, key)?.kind ?? 'held') !== 'held';

export const isDeletedFirst = (plan: StoredPlan, key: string): boolean => orphanNode(plan, key)?.first === true;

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
    .map((claim) =>
      describeClaim(claim, claim.installation === installation ? orphanNode(plan, claim.record.key)?.kind : undefined),
    );
}

/** Copies the uid, handle and spec to the other installations' records, since any of them may be the one that deletes. */
export async function tellSharers({ runtime, run }: Work, tx: Db, applied: ThingRecord[]): Promise<void> {
  const shared = await sharers(tx, run.installation, keysOf(applied));
  for (const own of applied) {
    const { key, handle, uid, covers, borrowed, spec, imports, values } = own;
    for (const { installation, record } of shared.at(key)) {
      // A rollback may give an adopted thing back, and a claim that has made nothing must not then own it.
      if (own.adoptedIn !== undefined && isOnlyIntent(record)) continue;
      const latest = sameThing(record, own) && record.values === values ? undefined : { spec, imports, values };
      const told = { ...record, handle, uid, covers, borrowed, latest };
      if (canonicalJson(told) === canonicalJson(record)) continue;
      await runtime.store.append(tx, {
        type: 'items.recorded',
        installation,
        items: [record.name],
        change: { put: [told] },
      });
    }
  }
}
