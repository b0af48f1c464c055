// An apply plans before it is queued, so a destroy that was started later would overtake it, and leave all that it creates.
// So each notes its start in the store before it looks for the other's, and at least one of the two sees the other.
import { Context } from '@temporalio/activity';
import {
  deleteStart,
  dropUnqueuedFailures,
  insertStart,
  openRuns,
  type RunRow,
  readRun,
  readStarts,
  readState,
} from '../../store/index.js';
import { poll, waitingFor } from '../../support/index.js';
import type { Runtime } from '../runtime.js';
import { isChainClosed } from './chains.js';
import type { Admission } from './give-up.js';
import { startedAfter } from './overtaking.js';

const POLL_MS = 200;
// With nothing to destroy so far, an apply that no worker has begun yet gets this long. After that it is superseded.
const PATIENCE_MS = 1000;

const noteStart = (
  { store }: Runtime,
  request: Admission,
  installation: string,
  mode: 'apply' | 'destroy',
): Promise<void> =>
  insertStart(store, {
    id: request.id,
    workflow_id: request.workflowId,
    installation,
    mode,
    started_at: request.startedAt ?? 0,
  });

export const announceApply = (runtime: Runtime, request: Admission, installation: string): Promise<void> =>
  noteStart(runtime, request, installation, 'apply');

export const withdrawApply = ({ store }: Runtime, { id }: Admission): Promise<void> =>
  store.writeTransient((tx) => deleteStart(tx, id));

/** Waits until the applies that were started before this destroy have been queued or refused. Returns whether a run is ahead. */
export async function awaitEarlierApplies(
  runtime: Runtime,
  request: Admission,
  installation: string,
): Promise<boolean> {
  const { store, stopping } = runtime;
  const signal = Context.current().cancellationSignal;
  const look = async (): Promise<'run-ahead' | 'exists' | undefined> => {
    const isFree = async (): Promise<boolean> => {
      stopping.throwIfAborted();
      return !(await hasUnqueuedApply(runtime, installation, request.startedAt));
    };
    await waitingFor({ subject: 'an earlier apply to be planned' }, poll(isFree, { everyMs: POLL_MS, signal }));
    if ((await openRuns(store.db, installation)).length > 0) return 'run-ahead';
    return (await readState(store.db, installation)).state.exists ? 'exists' : undefined;
  };
  const found = await poll(look, { everyMs: POLL_MS, patienceMs: PATIENCE_MS, signal });
  if (found) return found === 'run-ahead';
  // This destroy will get no ticket, so only its start tells a late apply of it.
  await noteStart(runtime, request, installation, 'destroy');
  if (store.access() !== 'read-only')
    await store.writeIn({ installation }, (tx) => dropUnqueuedFailures(tx, installation));
  return (await look()) === 'run-ahead';
}

async function hasUnqueuedApply({ store }: Runtime, installation: string, before = Infinity): Promise<boolean> {
  for (const start of await readStarts(store.db, installation, 'apply')) {
    // An attempt that Temporal has given up on may note the start of a run that is queued already.
    if (start.started_at > before || (await readRun(store.db, start.id))) continue;
    if (!(await isChainClosed(Context.current().client, start))) return true;
  }
  return false;
}

/** Whether a destroy that was started after this apply has found nothing to destroy. */
export async function isUndoneByDestroy({ store }: Runtime, own: RunRow, startedAt = Infinity): Promise<boolean> {
  for (const start of await readStarts(store.db, own.installation, 'destroy')) {
    if (start.started_at > startedAt && (await startedAfter(own, start)) > 0) return true;
  }
  return false;
}
