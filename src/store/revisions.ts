import type { Revision, RevisionFacts } from '../model/run/index.js';
import { requireRun, ticketedRuns } from './runs.js';
import type { Db, RunRow } from './tables.js';

export type StoredRevision = Revision & { row: RunRow };

export const revisionFactsOf = ({ revision }: Pick<RunRow, 'revision'>): Partial<RevisionFacts> =>
  JSON.parse(revision ?? '{}');

/** Returns the installation's revisions, oldest first. */
export async function readRevisions(db: Db, installation: string): Promise<StoredRevision[]> {
  const rows = await ticketedRuns(db, installation).orderBy('ticket').execute();
  return rows.filter((row) => !revisionFactsOf(row).isExpiry).map(asRevision);
}

export const asRevision = (row: RunRow): StoredRevision => ({
  ...revisionFactsOf(row),
  number: row.ticket as number,
  state: row.state,
  hasBegun: row.passes > 0,
  hasDeclaration: row.input !== null && Boolean(row.revision),
  row,
});

/** Adds a committed plan to what is known of the run's revision. */
export async function notePass(
  tx: Db,
  id: string,
  pass: {
    generation: number;
    planned: Pick<RevisionFacts, 'namespace' | 'context' | 'chartVersions' | 'chartSpecs' | 'declares'>;
    moves: ReadonlyMap<string, string>;
    isRollback: boolean;
  },
): Promise<void> {
  await amendRevision(tx, id, ({ generation, moves = [], undone }) => ({
    generation: pass.generation,
    ...(generation === undefined && pass.planned),
    moves: [...moves, ...pass.moves],
    undone: undone ?? (pass.isRollback || undefined),
  }));
}

/** Adds to the facts of the run's revision, if it has one. The run's time of update stays as it is. */
export async function amendRevision(
  tx: Db,
  id: string,
  changesTo: (facts: Partial<RevisionFacts>) => Partial<RevisionFacts>,
): Promise<void> {
  const row = await requireRun(tx, id);
  if (!row.revision) return;
  const facts = revisionFactsOf(row);
  const revision = JSON.stringify({ ...facts, ...changesTo(facts) });
  await tx.updateTable('runs').set({ revision }).where('id', '=', id).execute();
}
