import { isOver, type Phase, type StepResult } from '../model/plan/index.js';
import { chunks, type Db, fromExcluded, type StepRow, selectIn, type WaitKind } from './tables.js';

/** One phase of one committed plan of a run. */
export interface StepScope {
  run: string;
  pass: number;
  phase: Phase;
}

export interface StepState extends StepResult {
  failures: number;
  finalizer?: string;
  /** When the step began, or was last resumed after being stuck. */
  since?: number;
  /** Set once the step has been announced as waiting. Only `markWaiting` writes it. */
  waiting?: WaitKind;
  /** Only `setRequests` writes it. */
  request?: StepRequest;
}

/** The state that a person's `resume` or `skip` gives a step, as soon as its running attempt has stopped. */
export type StepRequest = Omit<StepState, 'node' | 'since' | 'waiting' | 'request'>;

const inScope = (db: Db, { run, pass, phase }: StepScope) =>
  db.selectFrom('steps').where('run', '=', run).where('pass', '=', pass).where('phase', '=', phase);

const RESULT_COLUMNS = ['node', 'outcome', 'reason', 'cause', 'watch'] as const;

const toResult = ({
  node,
  outcome,
  reason,
  cause,
  watch,
}: Pick<StepRow, (typeof RESULT_COLUMNS)[number]>): StepResult => ({
  node,
  outcome,
  reason: reason ?? undefined,
  cause: cause ? JSON.parse(cause) : undefined,
  watch: watch ? true : undefined,
});

function toState(row: StepRow): StepState {
  const { failures, finalizer, since, waiting, request } = row;
  return {
    ...toResult(row),
    failures,
    finalizer: finalizer ?? undefined,
    since: since ?? undefined,
    waiting: waiting ?? undefined,
    request: request ? JSON.parse(request) : undefined,
  };
}

export async function readSteps(db: Db, scope: StepScope, nodes: number[]): Promise<Map<number, StepState>> {
  const rows = await selectIn(nodes, (chunk) => inScope(db, scope).selectAll().where('node', 'in', chunk).execute());
  return new Map(rows.map((row) => [row.node, toState(row)]));
}

/** Reads only the results, since a phase can have 100,000 rows and each column takes time. */
export async function readStepRange(db: Db, scope: StepScope, from = 0, below = 2 ** 31 - 1): Promise<StepResult[]> {
  const rows = await inScope(db, scope)
    .select(RESULT_COLUMNS)
    .where('node', '>=', from)
    .where('node', '<', below)
    .orderBy('node')
    .execute();
  return rows.map(toResult);
}

const STATE_COLUMNS = ['outcome', 'reason', 'cause', 'failures', 'watch', 'finalizer', 'since'];

export async function writeSteps(tx: Db, { run, pass, phase }: StepScope, states: StepState[]): Promise<void> {
  for (const chunk of chunks(states)) {
    await tx
      .insertInto('steps')
      .values(
        chunk.map(({ node, outcome, reason = null, cause, failures, watch, finalizer = null, since = null }) => ({
          node,
          run,
          pass,
          phase,
          outcome,
          reason,
          cause: cause ? JSON.stringify(cause) : null,
          failures,
          watch: watch ? 1 : 0,
          finalizer,
          since,
        })),
      )
      .onConflict((conflict) =>
        conflict.columns(['run', 'pass', 'phase', 'node']).doUpdateSet(fromExcluded(...STATE_COLUMNS)),
      )
      .execute();
  }
}

/** Marks steps as waiting for a long time. Returns those that were not marked before. */
export async function markWaiting(
  tx: Db,
  scope: StepScope,
  marks: { node: number; since: number; waiting: WaitKind }[],
): Promise<Set<number>> {
  const nodes = marks.map(({ node }) => node);
  const known = await readSteps(tx, scope, nodes);
  // A step has no row until its first attempt has ended.
  const unrecorded = marks.filter(({ node }) => !known.has(node));
  await writeSteps(
    tx,
    scope,
    unrecorded.map(({ node, since }) => ({ node, since, outcome: 'retrying', failures: 0 })),
  );
  for (const { node, waiting } of marks) await update(tx, scope, [node], { waiting });
  return new Set(nodes.filter((node) => !known.get(node)?.waiting && !isOver(known.get(node)?.outcome)));
}

/** Sets or clears what a person has asked of running steps. Writing their outcomes leaves it as it is. */
export function setRequests(
  tx: Db,
  scope: StepScope,
  nodes: number[],
  request: StepRequest | undefined,
): Promise<void> {
  return update(tx, scope, nodes, { request: request ? JSON.stringify(request) : null });
}

async function update(tx: Db, scope: StepScope, nodes: number[], changes: Partial<StepRow>): Promise<void> {
  for (const chunk of chunks(nodes)) {
    await tx
      .updateTable('steps')
      .set(changes)
      .where((where) => where.and(scope))
      .where('node', 'in', chunk)
      .execute();
  }
}
