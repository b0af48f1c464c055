import { Context } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { passingOver } from '../../model/core/index.js';
import { hasEnded, type RunRef, SUPERSEDE_SIGNAL, waitsForPerson } from '../../model/run/index.js';
import {
  type Db,
  insertLease,
  leaseHolder,
  newestRun,
  type RunRow,
  requireRun,
  type Store,
  updateRun,
} from '../../store/index.js';
import { poll } from '../../support/index.js';
import type { Runtime } from '../runtime.js';
import { asEventFields } from './attribution.js';
import { liveRuns, supersedeElsewhere } from './live-runs.js';

const FIRST_POLL_MS = 50;
const LONGEST_POLL_MS = 1000;

export async function tryLease(store: Store, tx: Db, row: RunRow): Promise<boolean> {
  const { id, installation, workflow_id: workflowId } = row;
  const holder = await leaseHolder(tx, installation);
  if (holder) return holder.id === id;
  await insertLease(tx, row);
  await updateRun(tx, id, { state: 'running' });
  await store.append(tx, { type: 'run.started', installation, workflowId, ...asEventFields(row) });
  return true;
}

/** Polls for the lease, and asks a run that waits for a person to give it up. Returns false if a newer run is queued. */
export async function awaitLease(runtime: Runtime, { run }: { run: RunRef }): Promise<boolean> {
  const { store, stopping } = runtime;
  const { client, cancellationSignal: signal } = Context.current();
  const look = async (): Promise<{ hasLease: boolean } | undefined> => {
    const [first] = await liveRuns(runtime, client, run.installation);
    const hasLease = await store.writeIn({ installation: run.installation }, async (tx) => {
      const row = await requireRun(tx, run.id);
      if (row.state !== 'queued') return !hasEnded(row.state);
      if ((await newestRun(tx, run.installation))?.id !== run.id) return false;
      return (await tryLease(store, tx, row)) || undefined;
    });
    if (hasLease !== undefined) return { hasLease };

    if (first?.isElsewhere && waitsForPerson(first.state)) {
      await supersedeElsewhere(runtime, first, run.workflowId);
      return look();
    }
    if (first && waitsForPerson(first.state)) {
      await client.workflow
        .getHandle(first.workflow_id)
        .signal(SUPERSEDE_SIGNAL, { by: run.workflowId, run: first.id })
        .catch(passingOver(WorkflowNotFoundError));
    }
    stopping.throwIfAborted();
  };
  return (await poll(look, { everyMs: FIRST_POLL_MS, slowestMs: LONGEST_POLL_MS, signal })).hasLease;
}
