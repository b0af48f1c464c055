import { hasStep, isDone } from '../../model/plan/index.js';
import { hasEnded, hasSucceeded, type StoredPlan } from '../../model/run/index.js';
import { type Db, type RunRow, readStepRange, type StoredRevision } from '../../store/index.js';
import { hashOf } from '../../support/index.js';
import type { Input } from '../planning/input.js';
import type { Runtime } from '../runtime.js';

export const inputOf = ({ store }: Runtime, row: RunRow): Promise<Input> =>
  store.blobs.get<Input>(store.db, row.input as string);

/** Sets `becameReady` and `isLikeNewest`, from the newest revision back to the one that a rollback would aim at. */
export async function compareRevisions(runtime: Runtime, revisions: StoredRevision[]): Promise<void> {
  const [newest, ...earlier] = revisions.toReversed();
  for (const revision of earlier) {
    revision.becameReady = await becameReady(runtime, revision);
    if (!revision.becameReady && !hasSucceeded(revision)) continue;
    revision.isLikeNewest = newest && hasSucceeded(newest) && (await declareTheSame(runtime, revision, newest));
    if (!revision.isLikeNewest) return;
  }
}

async function becameReady({ store, plans }: Runtime, revision: StoredRevision): Promise<boolean> {
  const { row } = revision;
  if (!row.plan || revision.undone || revision.mode !== 'apply' || hasSucceeded(revision)) return false;
  return hasEnded(row.state) ? revision.endedReady === true : areAppliesReady(store.db, row, await plans.get(row.plan));
}

export async function areAppliesReady(db: Db, { id, passes }: RunRow, plan: StoredPlan): Promise<boolean> {
  const results = await readStepRange(db, { run: id, pass: passes, phase: 'apply' });
  const ready = new Set(
    results.flatMap(({ node, outcome, cause }) => (isDone(outcome) && cause?.kind !== 'skipped' ? node : [])),
  );
  return plan.graphs.apply.every((step, node) => !hasStep(step) || ready.has(node));
}

async function declareTheSame(runtime: Runtime, one: StoredRevision, other: StoredRevision): Promise<boolean> {
  if (one.declares && other.declares) return one.declares === other.declares;
  if (!one.hasDeclaration || !other.hasDeclaration) return false;
  const hashOfInput = async ({ row, namespace, chartVersions = {} }: StoredRevision): Promise<string> => {
    const { installation, options } = await inputOf(runtime, row);
    return hashOf([installation, { ...options.parameters, ...options.set }, namespace ?? '', chartVersions]);
  };
  return (await hashOfInput(one)) === (await hashOfInput(other));
}
