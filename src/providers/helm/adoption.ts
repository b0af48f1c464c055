import { isKind, NAMESPACE, ownFields } from '../../kube/index.js';
import { MultiMap } from '../../model/core/index.js';
import type { Claim } from '../../model/input/index.js';
import { findPresent } from './leaving.js';
import type { ReleaseHandle } from './schema.js';
import type { Work } from './work.js';

function borrows({ key, handle = {} }: Claim): boolean {
  const { borrowed, borrowedNamespaces = [] } = handle as ReleaseHandle;
  return borrowed === true || borrowedNamespaces.includes(key);
}

/** Remembers which of the objects that are new to the release exist already, and are not Coppice's. */
export async function noteAdopted(work: Work, arriving: string[]): Promise<void> {
  const { handle, step, notOwn } = work;
  const existing = await findPresent(work, arriving);
  const claims = new MultiMap<Claim>();
  for (const claim of await step.claims(existing.map(({ key }) => key))) claims.add(claim.key, claim);

  const foreign = existing.filter(({ key }) => claims.at(key).every(borrows));
  if (foreign.length === 0) return;
  const earlier = handle.adopted?.runId === step.runId ? handle.adopted.keys : [];
  handle.adopted = { runId: step.runId, keys: [...earlier, ...foreign.map(({ key }) => key)] };
  for (const { key, ref, live } of foreign) {
    if (!isKind(ref, NAMESPACE) || ownFields(live.metadata)) continue;
    handle.borrowedNamespaces = [...(handle.borrowedNamespaces ?? []), key];
    notOwn.add(key);
  }
}
