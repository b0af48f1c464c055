import { cached, MultiMap } from '../../model/core/index.js';
import type { PlannedApply, PreflightContext } from '../../model/input/index.js';
import { connectTo } from '../api/connect.js';
import type { InputObject } from '../objects/declared.js';
import { isService } from '../objects/kinds.js';
import { type ObjectSpec, parseObjectKey, refOf, type Target } from '../objects/object.js';
import { deletionsBeforeUpserts, hasChangeAnnotations } from '../order/change-rules.js';
import { addressesOf, addressHolders } from './addresses.js';

/** An orphan that has to be gone before an object is applied. `address` is what the object takes from it. */
export type Blocker = { key: string; why: string; address?: string };

/** Finds each object's blockers, by its key: from Services' addresses, and from kapp's change rules. */
export async function findBlockers(
  applies: PlannedApply<ObjectSpec>[],
  context: PreflightContext,
): Promise<MultiMap<Blocker>> {
  const blockers = new MultiMap<Blocker>();
  if (context.orphans.length === 0) return blockers;
  const holders = new Map<string, Promise<Map<string, string>>>();
  for (const { key, spec } of applies) {
    for (const address of addressesOf(spec.object)) {
      const holder = (await cached(holders, spec.cluster, () => orphansByAddress(spec, context))).get(address);
      if (holder) blockers.add(key, { key: holder, why: `takes its ${address}`, address });
    }
  }

  if (!applies.some(({ spec }) => !spec.release && hasChangeAnnotations(spec.object))) return blockers;
  const records = context.orphans.filter(({ type, memberOf }) => type === 'kubernetes' && !memberOf);
  const specs = (await context.specsOf(records)) as ObjectSpec[];
  const declared = (key: string, spec: ObjectSpec): InputObject => ({ key, ref: refOf(spec), ...spec });
  const pairs = deletionsBeforeUpserts(
    applies.map(({ key, spec }) => declared(key, spec)),
    records.map(({ key }, index) => declared(key, specs[index] as ObjectSpec)),
  );
  for (const { upserted, deleted, why } of pairs) blockers.add(upserted, { key: deleted, why });
  return blockers;
}

/** By address, the key of the orphan that has it now. The live Services count, since the server may have chosen it. */
async function orphansByAddress(target: Target, { orphans }: PreflightContext): Promise<Map<string, string>> {
  const services = orphans
    .flatMap(({ key }) => parseObjectKey(key) ?? [])
    .filter((ref) => ref.cluster === target.cluster && isService(ref));
  return addressHolders(await connectTo(target), services);
}
