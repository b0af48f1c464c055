import type { Phase, StepResult } from '../model/plan/index.js';
import { chunks, type Db, type StepRow, selectIn } from './tables.js';

/** One phase of one committed plan of a run. */
export interface StepScope {
  run: string;
  pass: number;
  phase: Phase;
}

export interface StepState extends StepResult {
  failures: number;
  finalizer?: string;
  /** When the step began. Only the first write of a step sets it. */
  since?: number;
}

const inScope = (db: Db, { run, pass, phase }: StepScope) =>
  db.selectFrom('steps').selectAll().where('run', '=', run).where('pass', '=', pass).where('phase', '=', phase);

function toState({ node, outcome, reason, failures, watch, finalizer }: StepRow): StepState {
  return {
    node,
    outcome,
    failures,
    reason: reason ?? undefined,
    watch: watch ? true : undefined,
    finalizer: finalizer ?? undefined,
  };
}

export async function readSteps(db: Db, scope: StepScope, nodes: number[]): Promise<Map<number, StepState>> {
  const rows = await selectIn(nodes, (chunk) => inScope(db, scope).where('node', 'in', chunk).execute());
  return new Map(rows.map((row) => [row.node, toState(row)]));
}

export async function readStepRange(db: Db, scope: StepScope, from = 0, below = 2 ** 31 - 1): Promise<StepState[]> {
  const rows = await inScope(db, scope).where('node', '>=', from).where('node', '<', below).orderBy('node').execute();
  return rows.map(toState);
}

export async function writeSteps(tx: Db, scope: StepScope, states: StepState[]): Promise<void> {
  for (const chunk of chunks(states)) {
    await tx
      .insertInto('steps')
      .values(
        chunk.map(({ node, outcome, reason = null, failures, watch, finalizer = null, since = null }) => ({
          node,
          ...scope,
          outcome,
          reason,
          failures,
          watch: watch ? 1 : 0,
          finalizer,
          since,
        })),
      )
      .onConflict((conflict) =>
        conflict.columns(['run', 'pass', 'phase', 'node']).doUpdateSet(({ ref }) => ({
          outcome: ref('excluded.outcome'),
          reason: ref('excluded.reason'),
          failures: ref('excluded.failures'),
          watch: ref('excluded.watch'),
          finalizer: ref('excluded.finalizer'),
        })),
      )
      .execute();
  }
}
