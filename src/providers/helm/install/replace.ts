import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import {
  checkReplacementCascade,
  deleteReplaced,
  objectName,
  parseObjectKey,
  preflightObjects,
} from '../../../kube/index.js';
import { PermanentError } from '../../../model/core/index.js';
import { objectApplies } from '../plan/preflight.js';
import type { Member } from '../release/manifest.js';
import { AT_ONCE, describeRemaining, findPresent, isTerminating, type Present } from '../release/present.js';
import { save, type Work } from '../release/work.js';
import type { Change } from './other-writers.js';

const POLL_MS = 200;

/**
 * Deletes the objects whose immutable fields the upgrade changes, and waits until they are gone. Helm then creates them,
 * as it does any missing object, so the next attempt finishes a replacement after a crash. Returns the members that remain.
 */
export async function removeImmutable(work: Work, change: Change): Promise<Present[]> {
  const { step, handle, connection, signal } = work;
  const { members, present } = change;
  const replaced = await findReplaced(work, change);
  const earlier = handle.replaced?.runId === step.runId ? handle.replaced.keys : [];
  if (replaced.length > 0) {
    for (const { ref, live } of replaced)
      await checkReplacementCascade(connection, ref, live, { claims: work.claims, signal });
    handle.replaced = { runId: step.runId, keys: [...new Set([...earlier, ...replaced.map(({ key }) => key)])] };
    await save(work);
    await pLimit(AT_ONCE).map(replaced, (each) =>
      deleteReplaced(connection, each, (members.get(each.key) as Member).object, signal),
    );
  }
  const begun = present.filter((each) => isTerminating(each) && handle.replaced?.keys.includes(each.key));
  const going = new Set([...replaced, ...begun].map(({ live }) => live.metadata.uid));
  await untilAllGone(
    work,
    present.filter(({ live }) => going.has(live.metadata.uid)),
  );
  return present.filter(({ live }) => !going.has(live.metadata.uid));
}

/** Throws if an immutable change lacks consent, before any object is deleted. Other faults are left for Helm to report. */
async function findReplaced({ step, spec, handle }: Work, change: Change): Promise<Present[]> {
  const existing = new Map(change.present.map((each) => [each.key, each]));
  const applies = objectApplies({ name: step.name, spec, isNew: false }, change, false)
    .filter(({ key }) => existing.has(key))
    .map((apply) => ({ ...apply, isNew: false }));
  // A rollback may delete what its own run has created.
  const undone = step.isRollback && handle.replaced?.runId === step.runId ? handle.replaced.keys : [];
  const consented = [...(step.mayReplace ?? []), ...undone].flatMap((key) => parseObjectKey(key) ?? []);
  const answers = await preflightObjects(applies, {
    thorough: true,
    replace: consented.map((ref) => objectName(ref, '', true)),
    isRollback: false,
    changing: new Set(),
    following: () => new Set(),
    orphans: [],
    deletesFirst: false,
    specsOf: async () => [],
  });
  for (const { key, cause, refusal } of answers) {
    const { ref } = existing.get(key) as Present;
    if (cause === 'immutable') throw new PermanentError(`${objectName(ref)}: ${refusal}`);
  }
  return answers.flatMap(({ key, replace }) => (replace && existing.get(key)) || []);
}

async function untilAllGone(work: Work, objects: Present[]): Promise<void> {
  const uids = new Set(objects.map(({ live }) => live.metadata.uid));
  for (let left = objects; left.length > 0; ) {
    const keys = left.map(({ key }) => key);
    left = (await findPresent(work, keys)).filter(({ live }) => uids.has(live.metadata.uid));
    if (left.length === 0) return;
    await sleep(POLL_MS, undefined, { signal: work.signal }).catch(() => {
      throw new Error(`to be replaced, ${describeRemaining(left)}`);
    });
  }
}
