import { ApplicationFailure } from '@temporalio/common';
import { LEASE_LOST, type RunRef, type RunState } from '../model/run/index.js';
import { chunks, type Db, type RunRow } from './tables.js';

export const OPEN_STATES: RunState[] = ['queued', 'running', 'awaiting-approval', 'stuck'];

export const leaseLost = (message: string): Error => ApplicationFailure.nonRetryable(message, LEASE_LOST);

const allRuns = (db: Db) => db.selectFrom('runs').selectAll();

/** The runs that have been queued, and so have a ticket. */
export const ticketedRuns = (db: Db, installation: string) =>
  allRuns(db).where('installation', '=', installation).where('ticket', 'is not', null);

export function readRun(db: Db, id: string): Promise<RunRow | undefined> {
  return allRuns(db).where('id', '=', id).executeTakeFirst();
}

export async function requireRun(db: Db, id: string): Promise<RunRow> {
  const row = await readRun(db, id);
  if (!row) throw leaseLost('The store has no record of this run.');
  return row;
}

/** The latest run with this workflow id. Temporal lets an id be used again. */
export function runOfWorkflow(db: Db, workflowId: string): Promise<RunRow | undefined> {
  return allRuns(db).where('workflow_id', '=', workflowId).orderBy('updated_at', 'desc').executeTakeFirst();
}

/** Does nothing if the run is recorded already, so that an activity can be retried. */
export async function insertRun(tx: Db, row: RunRow): Promise<void> {
  await tx
    .insertInto('runs')
    .values(row)
    .onConflict((conflict) => conflict.column('id').doNothing())
    .execute();
}

export async function updateRun(tx: Db, id: string, changes: Partial<RunRow>): Promise<void> {
  await tx
    .updateTable('runs')
    .set({ ...changes, updated_at: Date.now() })
    .where('id', '=', id)
    .execute();
}

export async function markSeen(tx: Db, ids: string[], temporal: string): Promise<void> {
  for (const chunk of chunks(ids)) {
    await tx.updateTable('runs').set({ seen_at: Date.now(), temporal }).where('id', 'in', chunk).execute();
  }
}

/** The run with the highest ticket. */
export function newestRun(db: Db, installation: string): Promise<RunRow | undefined> {
  return ticketedRuns(db, installation).orderBy('ticket', 'desc').limit(1).executeTakeFirst();
}

/** By installation, its last run if that failed before it was queued. */
export async function unqueuedFailures(db: Db, installation?: string): Promise<Map<string, RunRow>> {
  const rows = await allRuns(db)
    .where('state', '=', 'failed')
    .where('ticket', 'is', null)
    .where('installation', installation === undefined ? '!=' : '=', installation ?? '')
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom('runs as later')
            .select('later.id')
            .whereRef('later.installation', '=', 'runs.installation')
            .whereRef('later.updated_at', '>', 'runs.updated_at'),
        ),
      ),
    )
    .execute();
  return new Map(rows.map((row) => [row.installation, row]));
}

export async function dropUnqueuedFailures(tx: Db, installation: string): Promise<void> {
  await tx.deleteFrom('runs').where('installation', '=', installation).where('ticket', 'is', null).execute();
}

/** Oldest first, so that an installation's lease holder comes before the runs that queue behind it. */
export function openRuns(db: Db, installation?: string): Promise<RunRow[]> {
  return allRuns(db)
    .where('state', 'in', OPEN_STATES)
    .$if(installation !== undefined, (query) => query.where('installation', '=', installation as string))
    .orderBy('ticket')
    .execute();
}

export function leaseHolder(db: Db, installation: string): Promise<(RunRow & { inherited: number }) | undefined> {
  return db
    .selectFrom('leases')
    .innerJoin('runs', (join) =>
      join.onRef('runs.installation', '=', 'leases.installation').onRef('runs.ticket', '=', 'leases.ticket'),
    )
    .selectAll('runs')
    .select('leases.inherited')
    .where('leases.installation', '=', installation)
    .executeTakeFirst();
}

/** Throws unless the run has its installation's lease. Every transaction in which a run changes the inventory calls it. */
export async function requireLease(tx: Db, run: RunRef): Promise<RunRow & { inherited: number }> {
  const holder = await leaseHolder(tx, run.installation);
  if (holder?.id === run.id) return holder;
  throw leaseLost(`This run no longer has the lease of ${run.installation}.`);
}

export async function insertLease(tx: Db, { installation, ticket }: RunRow): Promise<void> {
  await tx
    .insertInto('leases')
    .values({ installation, ticket: ticket as number, inherited: 0 })
    .execute();
}

/** Notes whether the installation has inherited things that the plan of its lease holder does not know yet. */
export async function setInherited(tx: Db, installation: string, inherited: boolean): Promise<void> {
  await tx
    .updateTable('leases')
    .set({ inherited: Number(inherited) })
    .where('installation', '=', installation)
    .execute();
}

export async function endLease(tx: Db, { installation, ticket }: RunRow): Promise<void> {
  await tx.deleteFrom('leases').where('installation', '=', installation).where('ticket', '=', ticket).execute();
}
