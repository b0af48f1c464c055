import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError } from '../../kube/index.js';
import { StoreError } from '../store-error.js';

/** A job that cannot reach the cluster for this long gives up. */
export const GIVE_UP_MS = 120_000;
const RETRY_MS = 500;

export interface Waiting {
  onNotice?(text: string): void;
  signal?: AbortSignal;
  patienceMs?: number;
}

const mayPass = (error: unknown): boolean =>
  error instanceof ApiError ? error.code >= 500 || error.code === 429 : !(error instanceof StoreError);

/** Repeats `request` while the API server fails or cannot be reached. A refusal is thrown at once. */
export async function throughOutage<T>(
  request: () => Promise<T>,
  { onNotice, signal, patienceMs = GIVE_UP_MS }: Waiting,
): Promise<T> {
  const until = Date.now() + patienceMs;
  for (let isFirst = true; ; isFirst = false) {
    try {
      return await request();
    } catch (error) {
      if (!mayPass(error) || Date.now() > until) throw error;
      if (isFirst) onNotice?.(`Waiting for the cluster: ${(error as Error).message}`);
    }
    await sleep(RETRY_MS, undefined, { signal });
  }
}
