import { setTimeout as sleep } from 'node:timers/promises';
import type { DeclaredThing, Json } from '../../model/core/index.js';
import { isPermanent, PermanentError } from '../../model/core/index.js';
import { durationMs, substituteImports } from '../../model/input/index.js';
import type { StoredPlan } from '../../model/run/index.js';
import type { Step } from '../../providers/contract/index.js';
import type { Hold } from '../../store/index.js';
import { readRecords, requireLease } from '../../store/index.js';
import type { StoredSpec } from '../planning/specs.js';
import { withFound } from './apply.js';
import { claimsOn } from './claims.js';
import type { Deadline, Deadlines } from './deadlines.js';
import { publicReason, stringsIn } from './reasons.js';
import { logItems, type PhaseRules, type Turn, type Verdict, type Work } from './turn.js';
import { usersInside } from './users.js';

const FIRST_POLL_MS = 50;
const LONGEST_POLL_MS = 2000;
// Child processes are stopped this long before a hold lapses, which is no failure of their item.
const LAPSING_MS = 3000;

export interface Circumstances {
  rules: PhaseRules;
  hold: Hold;
  /** Aborted where the attempt should no longer wait for its target. */
  impatience: AbortSignal;
  deadlines: Deadlines;
  /** The texts of the turns' specs and values, by hash. */
  blobs: Map<string, Json>;
}

export const timeoutOf = (plan: StoredPlan, item: DeclaredThing | undefined): number =>
  item?.timeoutMs ?? durationMs(plan.options.timeout);

/** One attempt on one thing. Answers nothing where it was cut short through no fault of the item's. */
export async function attempt(
  work: Work,
  turn: Turn,
  finalizer: string | undefined,
  { rules, hold, impatience, deadlines, blobs }: Circumstances,
): Promise<Verdict | undefined> {
  const { runtime, run, plan } = work;
  const { key, name, type, imports, exported } = turn.record;
  const provider = runtime.providers.get(type);
  const stored = blobs.get(turn.record.spec ?? '') as unknown as StoredSpec;
  const values = (blobs.get(turn.record.values ?? '') ?? {}) as Record<string, Json>;
  const deadline = deadlines.begin(timeoutOf(plan, turn.record), provider?.quick === true);
  const { signal } = deadline;
  const listeners: ((until: number) => void)[] = [];

  let spec: Json = null;
  let last: Verdict | undefined;
  const told = (verdict: Verdict): Verdict => {
    if (verdict.reason === undefined) return verdict;
    const secrets = [...(stored.secrets ?? []), ...stringsIn(values), ...((spec && provider?.secrets?.(spec)) || [])];
    return { ...verdict, reason: publicReason(verdict.reason, secrets) };
  };
  try {
    if (!provider) throw new Error(`this worker has no provider for the type ${type}; start it with --provider`);
    spec = imports ? resolveImports(stored.spec, values) : stored.spec;

    for (let pause = FIRST_POLL_MS; ; pause = Math.min(LONGEST_POLL_MS, pause * 1.5)) {
      if (hold.isLost()) return undefined;
      const step: Step<unknown> = {
        key,
        name,
        spec,
        finalizer,
        deadline: deadline.at,
        handle: turn.record.handle,
        uid: turn.record.uid,
        covers: turn.record.covers ?? [],
        installation: run.installation,
        runId: run.id,
        isRollback: plan.kind === 'rollback',
        signal,
        wait: !plan.options.noWait,
        adopt: turn.adopt,
        adoptRequested: plan.options.adopt,
        dirty: turn.before !== undefined && turn.before.state !== 'ready',
        exported: exported === true,
        onHold(listener) {
          listeners.push(listener);
          hold.listeners.add(listener);
          listener(hold.until);
        },
        save: (found) => save(work, turn, found),
        claims: (keys) => claimsOn(work, key, keys),
        users: (keys) => usersInside(work, key, keys),
      };
      last = await Promise.race([rules.call(provider, step, turn.underWay || last !== undefined), deadline.expired]);
      if (last.answer) turn.record = withFound(turn.record, last.answer);
      if (last.outcome !== 'pending' || impatience.aborted) return told(last);
      await sleep(Math.min(pause, deadline.at - Date.now() + 1), undefined, { signal: impatience }).catch(() => {});
      signal.throwIfAborted();
      if (impatience.aborted) return told(last);
    }
  } catch (error) {
    if (!deadline.timedOut && (signal.aborted || hold.until - Date.now() < LAPSING_MS)) return undefined;
    return told(failureOf(error, deadline, last));
  } finally {
    deadlines.end(deadline);
    for (const listener of listeners) hold.listeners.delete(listener);
  }
}

/** `last` is what the provider had said before, if it was still waiting for its target. */
function failureOf(error: unknown, { timedOut, signal }: Deadline, last: Verdict | undefined): Verdict {
  const message = error instanceof Error ? error.message : String(error);
  const failure: Verdict = { outcome: 'error', answer: last?.answer };
  if (!timedOut) return { ...failure, reason: message, permanent: isPermanent(error) };
  const late = (signal.reason as Error).message;
  if (last) return { ...failure, reason: `${late}: ${last.reason}`, watch: true };
  if (message.includes(late)) return { ...failure, reason: message };
  return { ...failure, reason: (error as Error)?.name === 'AbortError' ? late : `${late}: ${message}` };
}

function resolveImports(spec: Json, values: Record<string, Json>): Json {
  try {
    return substituteImports(spec, values);
  } catch (error) {
    throw new PermanentError((error as Error).message);
  }
}

async function save(work: Work, turn: Turn, found: Parameters<Step<unknown>['save']>[0]): Promise<void> {
  const { runtime, run } = work;
  const keep = { ...found, borrowed: turn.record.borrowed ?? false };
  await runtime.store.write(async (tx) => {
    await requireLease(tx, run);
    const records = [...(await readRecords(tx, run.installation, [turn.record.key])).values()];
    await logItems(work, tx, 'items.recorded', records, { put: records.map((record) => withFound(record, keep)) });
  });
  turn.record = withFound(turn.record, keep);
}
