import { setTimeout as sleep } from 'node:timers/promises';
import ms from 'ms';
import type { Item } from '../../model/item.js';
import type { Json } from '../../model/json.js';
import { durationMs } from '../../model/options.js';
import { hasStep } from '../../model/steps.js';
import { substituteImports } from '../../model/template.js';
import type { StoredSpec } from '../planning/specs.js';
import type { StoredPlan } from '../planning/stored-plan.js';
import { type Claim, isPermanent, PermanentError, type Step } from '../providers/provider.js';
import type { Hold } from '../store/holds.js';
import { coverers, readRecords, sharers } from '../store/inventory.js';
import { requireLease } from '../store/runs.js';
import { withFound } from './apply.js';
import { publicReason, stringsIn } from './reasons.js';
import { logItems, type PhaseRules, type Turn, type Verdict, type Work } from './turn.js';

const FIRST_POLL_MS = 50;
const LONGEST_POLL_MS = 2000;
// How long a provider has to stop once its signal is aborted. After that the attempt has expired.
const STOPPING_MS = 10_000;
// Child processes are stopped this long before a hold lapses, which is no failure of their item.
const LAPSING_MS = 3000;

export interface Circumstances {
  rules: PhaseRules;
  hold: Hold;
  /** Aborted where the attempt should no longer wait for its target. */
  impatience: AbortSignal;
  /** The attempts that are in a provider's hands, to be aborted if the hold is lost or the worker has to go. */
  acting: Set<AbortController>;
  /** The texts of the turns' specs and values, by hash. */
  blobs: Map<string, Json>;
}

export const timeoutOf = (plan: StoredPlan, item: Item | undefined): number =>
  item?.timeoutMs ?? durationMs(plan.options.timeout);

/** One attempt on one thing. Answers nothing where it was cut short through no fault of the item's. */
export async function attempt(
  work: Work,
  turn: Turn,
  finalizer: string | undefined,
  { rules, hold, impatience, acting, blobs }: Circumstances,
): Promise<Verdict | undefined> {
  const { runtime, run, plan } = work;
  const { key, name, type, imports, exported } = turn.record;
  const provider = runtime.providers.get(type);
  const stored = blobs.get(turn.record.spec ?? '') as unknown as StoredSpec;
  const values = (blobs.get(turn.record.values ?? '') ?? {}) as Record<string, Json>;
  const timeout = timeoutOf(plan, turn.record);
  const controller = new AbortController();
  const listeners: ((until: number) => void)[] = [];
  let timer: NodeJS.Timeout | undefined;
  let timedOut = false;
  const expiry = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      timedOut = true;
      controller.abort(new Error(`timed out after ${ms(timeout)}`));
      timer = setTimeout(() => reject(controller.signal.reason), STOPPING_MS);
    }, timeout);
  });
  acting.add(controller);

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
    const deadline = Date.now() + timeout;
    for (let pause = FIRST_POLL_MS; ; pause = Math.min(LONGEST_POLL_MS, pause * 1.5)) {
      if (hold.isLost()) return undefined;
      const step: Step<unknown> = {
        key,
        name,
        spec,
        finalizer,
        deadline,
        handle: turn.record.handle,
        uid: turn.record.uid,
        covers: turn.record.covers ?? [],
        installation: run.installation,
        signal: controller.signal,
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
      };
      last = await Promise.race([rules.call(provider, step, turn.underWay || last !== undefined), expiry]);
      if (last.answer) turn.record = withFound(turn.record, last.answer);
      if (last.outcome !== 'pending' || impatience.aborted) return told(last);
      await sleep(Math.min(pause, deadline - Date.now() + 1), undefined, { signal: impatience }).catch(() => {});
      controller.signal.throwIfAborted();
      if (impatience.aborted) return told(last);
    }
  } catch (error) {
    if (!timedOut && (controller.signal.aborted || hold.until - Date.now() < LAPSING_MS)) return undefined;
    const message = error instanceof Error ? error.message : String(error);
    const failure: Verdict = { outcome: 'error', answer: last?.answer };
    if (!timedOut) return told({ ...failure, reason: message, permanent: isPermanent(error) });
    const late = `timed out after ${ms(timeout)}`;
    if (last) return told({ ...failure, reason: `${late}: ${last.reason}`, watch: true });
    const saysMore = error !== controller.signal.reason && (error as Error)?.name !== 'AbortError';
    return told({
      ...failure,
      reason: saysMore && !message.includes(late) ? `${late}: ${message}` : saysMore ? message : late,
    });
  } finally {
    clearTimeout(timer);
    acting.delete(controller);
    for (const listener of listeners) hold.listeners.delete(listener);
  }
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

const dueKeys = new WeakMap<StoredPlan, Set<string>>();

async function claimsOn({ runtime, run, plan }: Work, ownKey: string, keys: string[]): Promise<Claim[]> {
  const { db } = runtime.store;
  const { installation } = run;
  const due = dueKeys.get(plan) ?? new Set(plan.orphans.filter((_, node) => isDeletion(plan, node)));
  dueKeys.set(plan, due);
  const own = [...(await readRecords(db, installation, keys))].map(([key, record]) => ({ key, installation, record }));
  const others = [await sharers(db, installation, keys), await coverers(db, keys)].flatMap((claims) =>
    [...claims.values()].flat(),
  );
  return [...own, ...others]
    .filter(({ record }) => record.key !== ownKey)
    .map((claim) => ({
      key: claim.key,
      installation: claim.installation,
      item: claim.record.name,
      due: claim.installation === installation && due.has(claim.record.key),
    }));
}

function isDeletion(plan: StoredPlan, node: number): boolean {
  const step = plan.graphs.delete[node];
  return step !== undefined && hasStep(step) && step.kind !== 'abandon';
}
