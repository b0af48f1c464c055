import { Context } from '@temporalio/activity';
import { at, type JsonObject } from '../../model/core/index.js';
import type { Phase } from '../../model/plan/index.js';
import { markWaiting, readSteps, requireLease, type StepScope, type StepState } from '../../store/index.js';
import { tellWorkflow } from '../news.js';
import type { Verdict, Work } from './operation.js';
import { fitted, REASONS_CHARACTERS } from './reasons.js';

const CHECK_EVERY_MS = 1000;
// A reason that keeps changing, such as a count of ready Pods, reaches the workflow at most this often.
const UPDATE_EVERY_MS = 5000;
// A shorter wait is not worth a signal, which costs the workflow a task.
const PROGRESS_AFTER_MS = 2000;
const BLOCKS_LISTED = 20;
const NODES_SEARCHED = 10_000;

interface Wait extends Pick<StepState, 'node' | 'waiting' | 'cause'> {
  since: number;
  /** Whether the provider has acted, and now only waits for its target. */
  isPending: boolean;
  reason: string;
  /** The reason that the workflow has. */
  shown?: string;
  /** The same from before the wait was long. */
  shownBriefly?: string;
  interrupt?(): void;
}

/**
 * The unfinished steps of one stage. Once a step has lasted too long, this records a notification, tells the workflow
 * what it waits for, and interrupts its attempt when a person sends `resume` or `skip`.
 */
export class Waits {
  readonly #waits = new Map<number, Wait>();
  readonly #context = Context.current();
  readonly #timer = setInterval(() => this.#checkSoon(), CHECK_EVERY_MS);
  #checking: Promise<void> | undefined;
  #toldAt = 0;

  constructor(
    readonly work: Work,
    readonly scope: StepScope,
  ) {}

  /** Starts the step's clock, unless an earlier attempt has. */
  begin(node: number, known: StepState | undefined): void {
    if (this.#waits.has(node)) return;
    const { since = Date.now(), waiting, outcome, reason, cause } = known ?? {};
    const running = `its ${this.scope.phase} is still running`;
    const isPending = outcome === 'pending' || waiting === 'target';
    this.#waits.set(node, { node, since, waiting, isPending, reason: reason ?? running, cause });
  }

  /** `interrupt` stops the step's current attempt. Pass undefined once the attempt has ended. */
  onRequest(node: number, interrupt: (() => void) | undefined): void {
    const wait = this.#waits.get(node);
    if (wait) wait.interrupt = interrupt;
  }

  note(node: number, { outcome, reason, cause }: Verdict): void {
    const wait = this.#waits.get(node);
    if (!wait) return;
    wait.isPending ||= outcome === 'pending';
    if (reason) Object.assign(wait, { reason, cause });
  }

  end(node: number): void {
    this.#waits.delete(node);
  }

  since = (node: number): number | undefined => this.#waits.get(node)?.since;

  isAnnounced = (node: number): boolean => this.#waits.get(node)?.waiting !== undefined;

  /** Checks one last time, since no stage is there to do so while a failed step backs off. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#checking;
    await this.#check().catch(() => {});
  }

  #checkSoon(): void {
    // The next check tries again. An outage of the store also fails the stage, which reports it.
    this.#checking ??= this.#check()
      .then(() => this.#showProgress())
      .catch(() => {})
      .finally(() => {
        this.#checking = undefined;
      });
  }

  async #check(): Promise<void> {
    const { store, announceAfterMs } = this.work.runtime;
    const long = [...this.#waits.values()].filter(({ since }) => Date.now() - since >= announceAfterMs);
    if (long.length === 0) return;
    await this.#announce(long.filter((wait) => wait.waiting !== kindOf(wait)));
    await this.#show(long, 'waits');
    const nodes = long.map(({ node }) => node);
    for (const { node, request } of (await readSteps(store.db, this.scope, nodes)).values()) {
      if (request) this.#waits.get(node)?.interrupt?.();
    }
  }

  async #announce(waits: Wait[]): Promise<void> {
    if (waits.length === 0) return;
    const { runtime, run, plan } = this.work;
    const { phase } = this.scope;
    const stopping = this.#context.cancellationDetails?.cancelRequested ? { stopping: true } : undefined;
    const marks = waits.map((wait) => ({ node: wait.node, since: wait.since, waiting: kindOf(wait) }));
    await runtime.store.writeIn({ installation: run.installation }, async (tx) => {
      await requireLease(tx, run);
      const first = await markWaiting(tx, this.scope, marks);
      for (const wait of waits.filter(({ node }) => first.has(node))) {
        const { node, reason } = wait;
        await runtime.store.append(tx, {
          type: 'item.waiting',
          installation: run.installation,
          workflowId: run.workflowId,
          items: [at(plan.graphs[phase], node).name],
          reason,
          details: { ...troubleDetails(this.work, phase, wait, this.#context), ...this.#skipping(wait), ...stopping },
        });
      }
    });
    for (const [index, wait] of waits.entries()) wait.waiting = at(marks, index).waiting;
  }

  #skipping({ isPending }: Wait): { unskippable: true } | undefined {
    return this.scope.phase === 'apply' && !isPending ? { unskippable: true } : undefined;
  }

  #showProgress(): Promise<void> {
    const isWorth = ({ isPending, shown, since }: Wait): boolean =>
      isPending && shown === undefined && Date.now() - since >= PROGRESS_AFTER_MS;
    return this.#show([...this.#waits.values()].filter(isWorth), 'briefWaits');
  }

  async #show(all: Wait[], as: 'waits' | 'briefWaits'): Promise<void> {
    const shown = as === 'waits' ? 'shown' : 'shownBriefly';
    const waits = all.filter((wait) => wait.reason !== wait[shown]);
    if (!waits.some((wait) => wait[shown] === undefined || Date.now() - this.#toldAt >= UPDATE_EVERY_MS)) return;
    const reasons = waits.map(({ reason }) => reason);
    const steps = waits.map((wait) => ({
      node: wait.node,
      ...fitted(wait, REASONS_CHARACTERS / waits.length),
      ...this.#skipping(wait),
    }));
    const { pass, phase } = this.scope;
    if (!(await tellWorkflow({ [as]: { pass, phase, steps } }, this.#context))) return;
    this.#toldAt = Date.now();
    for (const [index, wait] of waits.entries()) wait[shown] = reasons[index];
  }
}

const kindOf = ({ isPending }: Wait): 'target' | 'step' => (isPending ? 'target' : 'step');

/** What a notification says of a stuck or waiting step: its cause, the first steps that it blocks, and where to look. */
export function troubleDetails(
  { plan }: Work,
  phase: Phase,
  { node, cause }: Pick<StepState, 'node' | 'cause'>,
  { info } = Context.current(),
): JsonObject {
  const nodes = plan.graphs[phase];
  const blocks: string[] = [];
  const behind = new Set(at(nodes, node).next);
  for (const other of behind) {
    const { name, unit = name, kind, next } = at(nodes, other);
    if ((kind === 'quick' || kind === 'slow') && unit !== at(nodes, node).unit && !blocks.includes(unit))
      blocks.push(unit);
    if (blocks.length > BLOCKS_LISTED) break;
    if (behind.size < NODES_SEARCHED) for (const further of next) behind.add(further);
  }
  return {
    phase,
    ...(cause && { cause }),
    blocks: blocks.slice(0, BLOCKS_LISTED),
    ...((blocks.length > BLOCKS_LISTED || behind.size >= NODES_SEARCHED) && { blocksMore: true }),
    clusters: plan.report.clusters,
    runId: info.workflowExecution?.runId ?? '',
  };
}
