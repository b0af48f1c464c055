import type { Revision, RevisionFacts } from '../model/run/index.js';
import { requireRun, updateRun } from './runs.js';
import type { Db, RunRow } from './tables.js';

export type StoredRevision = Revision & { row: RunRow };

export const revisionFactsOf = ({ revision }: Pick<RunRow, 'revision'>): Partial<RevisionFacts> =>
  JSON.parse(revision ?? '{}');

/** Returns the installation's revisions, oldest first. */
export async function readRevisions(db: Db, installation: string): Promise<StoredRevision[]> {
  const rows = await db
    .selectFrom('runs')
    .selectAll()
    .where('installation', '=', installation)
    .where('ticket', 'is not', null)
    .orderBy('ticket')
    .execute();
  return rows
    .filter((row) => !revisionFactsOf(row).isExpiry)
    .map((row) => ({
      ...revisionFactsOf(row),
      number: row.ticket as number,
      state: row.state,
      hasBegun: row.passes > 0,
      hasDeclaration: row.input !== null && Boolean(row.revision),
      row,
    }));
}

/** Adds a committed plan to what is known of the run's revision. */
export async function notePass(
  tx: Db,
  id: string,
  pass: {
    generation: number;
    planned: Pick<RevisionFacts, 'namespace' | 'context' | 'chartVersions' | 'chartSpecs'>;
    moves: ReadonlyMap<string, string>;
    isRollback: boolean;
  },
): Promise<void> {
  const row = await requireRun(tx, id);
  if (!row.revision) return;
  const { moves = [], undone, ...facts } = revisionFactsOf(row);
  const revision = JSON.stringify({
    ...facts,
    generation: pass.generation,
    ...(facts.generation === undefined && pass.planned),
    moves: [...moves, ...pass.moves],
    undone: undone ?? (pass.isRollback || undefined),
  });
  await tx.updateTable('runs').set({ revision }).where('id', '=', id).execute();
}

export async function noteReady(tx: Db, id: string): Promise<void> {
  const row = await requireRun(tx, id);
  if (row.revision)
    await updateRun(tx, id, { revision: JSON.stringify({ ...revisionFactsOf(row), endedReady: true }) });
}
