import type { Logger } from '@temporalio/common';
import { durationMs } from '../model/input/index.js';
import { lastPrunedAt, prune, type Store } from '../store/index.js';
import { setting } from '../support/index.js';
import { Chore } from './chore.js';
import { SettingError } from './setting-error.js';

const DEFAULT_RETENTION = '90d';
const DAY_MS = 86_400_000;
const HOUR_MS = 3_600_000;
// The first check comes after the worker's start, but before an embedded stack that serves one command has exited.
const FIRST_CHECK_MS = 3000;

/** Returns how long history is kept, or undefined for `off`. `source` names the setting in an error. */
export function retentionMs(given?: string, source = 'COPPICE_RETENTION'): number | undefined {
  const text = given ?? setting('COPPICE_RETENTION') ?? DEFAULT_RETENTION;
  if (text === 'off') return undefined;
  if (/^\d{1,5}[smhd]$/.test(text)) return durationMs(text);
  throw new SettingError(`${source} must be a duration such as 90d or 12h, or off`);
}

export const isPruningDue = async ({ db }: Store, keptMs: number): Promise<boolean> =>
  Date.now() - (await lastPrunedAt(db)) >= Math.min(DAY_MS, keptMs);

/** Prunes about once a day. The store records when it was last pruned, so only one of several workers does it. */
export function startPruning(store: Store, keptMs: number, logger: Logger): Chore {
  return new Chore({
    name: 'pruning the store',
    firstAfterMs: FIRST_CHECK_MS,
    everyMs: HOUR_MS,
    logger,
    async work(signal) {
      if (!(await isPruningDue(store, keptMs))) return;
      const pruned = await prune(store, Date.now() - keptMs, { signal });
      if (Object.values(pruned).some(Boolean)) logger.info('pruned the store', { ...pruned });
    },
  });
}
