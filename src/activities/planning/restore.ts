import type { Problem, ThingRecord } from '../../model/core/index.js';
import { subjectOf } from '../../model/input/index.js';
import { formerKeys } from '../../model/run/index.js';
import { readRevisions, type Snapshot, type StoredRevision } from '../../store/index.js';
import { reportOfRun } from '../reports.js';
import type { Runtime } from '../runtime.js';
import type { Declaration } from './declared.js';
import type { Draft } from './draft.js';
import type { Input } from './input.js';
import { DECLARATIONS_ONLY } from './later-passes.js';
import { draftUpdate } from './update.js';

/** Plans the run of an input, which may go on with an earlier revision or return to one. */
export async function draftRun(runtime: Runtime, input: Input, workflowId: string): Promise<Draft> {
  const { installation, options, origin } = input;
  if (!origin) return draftUpdate(runtime, input, workflowId);
  const revisions = origin.restores === undefined ? [] : await readRevisions(runtime.store.db, installation.name);
  const target = revisions.find(({ number }) => number === origin.restores);
  const later = revisions.filter(({ number }) => number > (origin.restores ?? 0));
  const leftInPlace = await abandonedBy(runtime, later);

  // The target itself may have ended before it committed a plan.
  const reached = revisions.findLast((each) => each.number <= (origin.restores ?? 0) && each.generation !== undefined);
  const adoptedUpTo = origin.restores === undefined ? Infinity : (reached?.generation ?? 0);
  const skipped = new Set(origin.skips);
  const whyAbandoned = ({ key, adoptedIn = 0 }: ThingRecord): string | undefined => {
    if (skipped.has(key)) return 'it was skipped';
    return adoptedIn > adoptedUpTo ? 'a later revision had adopted it' : undefined;
  };
  const amend = (snapshot: Snapshot, declaration: Declaration): void => {
    moveBack(snapshot, declaration, formerKeys(later));
    snapshot.records = snapshot.records.map((record) => {
      const isOrphan = !declaration.things.has(record.key) && !declaration.moves.has(record.key);
      const note = isOrphan && whyAbandoned(record);
      return note ? { ...record, onOrphan: 'abandon', note } : record;
    });
  };

  // Without --adopt, a rollback takes back only what the later revisions left in place.
  const adopt = options.adopt || leftInPlace.size > 0;
  const namespace = options.namespace ?? target?.namespace;
  const draft = await draftUpdate(runtime, { ...input, options: { ...options, adopt, namespace } }, workflowId, amend);
  const { report } = draft;
  draft.options.adopt = options.adopt;
  if (!options.adopt) report.problems.push(...report.adopt.filter((name) => !leftInPlace.has(name)).map(needsAdopt));
  if (origin.restores === undefined) return draft;
  report.notes.push(DECLARATIONS_ONLY);
  report.rollback = { requested: true, notRestored: [], to: origin.restores };
  return draft;
}

async function abandonedBy(runtime: Runtime, revisions: StoredRevision[]): Promise<Set<string>> {
  const names = new Set<string>();
  for (const { row, hasBegun } of revisions) {
    if (hasBegun) for (const name of (await reportOfRun(runtime, row)).abandoned) names.add(name);
  }
  return names;
}

/** Undoes later renames. An old declaration has no `movedFrom` for them, so it would delete what it has just applied. */
function moveBack({ records }: Snapshot, { things, moves }: Declaration, former: Map<string, string>): void {
  const recorded = new Set(records.map(({ key }) => key));
  for (const [now, before] of former) {
    if (recorded.has(now) && !things.has(now) && things.has(before) && !recorded.has(before)) moves.set(now, before);
  }
}

const needsAdopt = (name: string): Problem => ({
  code: 'needs-adopt',
  message: `${subjectOf(name)}: it exists already, and Coppice no longer tracks it; pass --adopt to take it over`,
});
