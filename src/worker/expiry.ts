import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Logger } from '@temporalio/common';
import { remindOfExpiries } from '../activities/index.js';
import { passingOver } from '../model/core/index.js';
import { durationMs, graceSchema } from '../model/input/index.js';
import { DEFAULT_GRACE } from '../model/plan/index.js';
import { hasEnded, labelOf, type ParcelContent, RECONCILE_WORKFLOW, workflowIdOf } from '../model/run/index.js';
import { newestRun, type RunRow, readRetired, revisionFactsOf, type Store } from '../store/index.js';
import { hashOf, packJson, setting, stampFor } from '../support/index.js';
import { Chore } from './chore.js';
import { SettingError } from './setting-error.js';

const CHECK_EVERY_MS = 5000;
/** What is still there after its expiry, as a thing that has gained a user, is tried again this often. */
const RETRY_MS = 86_400_000;
/** A run that was refused or gave way has changed nothing, and is started again this often. */
const RESTART_MS = 300_000;

export function defaultGraceMs(given: string | undefined): number {
  const text = given ?? setting('COPPICE_GRACE') ?? DEFAULT_GRACE;
  if (graceSchema.safeParse(text).success) return durationMs(text);
  throw new SettingError('COPPICE_GRACE must be a duration such as 7d or 12h, or 0');
}

export interface ExpiryOptions {
  store: Store;
  client: Client;
  taskQueue: string;
  logger: Logger;
  /** False for a stack that only serves a few commands, of which none may have asked for a change. */
  startsRuns: boolean;
}

/** Sends the reminders, and starts a run for each installation that has something due. */
export function startExpiring(options: ExpiryOptions): Chore {
  const { store, logger, startsRuns } = options;
  return new Chore({
    name: 'looking for expiries',
    firstAfterMs: 1000,
    everyMs: CHECK_EVERY_MS,
    logger,
    async work(signal) {
      if (store.access() === 'read-only') return;
      await remindOfExpiries(store);
      for (const [name, due] of startsRuns ? await readRetired(store.db, { before: Date.now() }) : []) {
        const since = due.reduce((latest, { retired }) => Math.max(latest, retired?.until ?? 0), 0);
        if (!signal.aborted) await startIfUntried(options, name, since);
      }
    },
  });
}

/** All workers arrive at the same workflow id, which Temporal takes only once. */
async function startIfUntried({ store, client, taskQueue }: ExpiryOptions, name: string, since: number): Promise<void> {
  const now = Date.now();
  const newest = await newestRun(store.db, name);
  if (newest && (!hasEnded(newest.state) || hasTried(newest, since, now))) return;
  const workflowId = workflowIdOf(
    name,
    hashOf([store.id, name, newest?.ticket, Math.floor((now - since) / RESTART_MS)]).slice(0, 16),
  );
  const inClear = { installation: { name }, options: { mode: 'apply', expire: 'due' } };
  const content: ParcelContent = { installation: { name }, options: {}, stamp: stampFor(workflowId, inClear) };
  await client.workflow
    .start(RECONCILE_WORKFLOW, {
      workflowId,
      taskQueue,
      args: [{ ...inClear, parcel: { packed: packJson(store.blobs.keyring, content) } }],
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      staticSummary: `expire \`${labelOf(name)}\``,
    })
    .catch(passingOver(WorkflowExecutionAlreadyStartedError));
}

function hasTried(run: RunRow, since: number, now: number): boolean {
  const { isExpiry, admittedAt = 0 } = revisionFactsOf(run);
  return isExpiry === true && admittedAt >= since && now - run.updated_at < RETRY_MS;
}
