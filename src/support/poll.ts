import { setTimeout as sleep } from 'node:timers/promises';

interface Polling {
  everyMs: number;
  /** If set, each pause is twice the last, up to this. */
  slowestMs?: number;
  /** Ends a pause, and its reason is thrown. A check that has begun always ends first. */
  signal?: AbortSignal;
}

type Check<T> = () => T | false | undefined | Promise<T | false | undefined>;

/** Calls `check` until it answers neither false nor undefined. Gives undefined once `patienceMs` is over. */
export function poll<T>(check: Check<T>, polling: Polling & { patienceMs: number }): Promise<T | undefined>;
export function poll<T>(check: Check<T>, polling: Polling): Promise<T>;
export async function poll<T>(
  check: Check<T>,
  { everyMs, slowestMs = everyMs, signal, patienceMs = Number.POSITIVE_INFINITY }: Polling & { patienceMs?: number },
): Promise<T | undefined> {
  const until = Date.now() + patienceMs;
  for (let pause = everyMs; ; pause = Math.min(slowestMs, pause * 2)) {
    const answer = await check();
    if (answer !== false && answer !== undefined) return answer;
    if (Date.now() >= until) return undefined;
    await sleep(pause, undefined, { signal }).catch(() => signal?.throwIfAborted());
  }
}
