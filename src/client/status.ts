import { setTimeout as sleep } from 'node:timers/promises';
import { NoRunError } from '../model/core/index.js';
import { hasEnded, type RunReport } from '../model/run/index.js';
import type { CallOptions } from './api.js';
import type { Channel } from './channel.js';
import { forPending } from './pending.js';
import { RemoteRun } from './run.js';

const STORE_PATIENCE_MS = 2000;
const MOST_QUERIED = 20;

/**
 * The store's report of the installation's current or last run, with what only its workflow knows. If the store is down
 * or full, it may not know of the run at all, so a workflow that is retrying an error answers in its place.
 */
export async function readStatus(channel: Channel, installation: string, call: CallOptions): Promise<RunReport> {
  // No run can have such a name, and the workers say what is wrong with it.
  if (typeof installation !== 'string' || !installation) return channel.ask('status', { installation }, call);
  const { options, abort } = forPending(call);
  try {
    const stored = channel.ask('status', { installation }, options);
    const late = sleep(STORE_PATIENCE_MS, undefined, options);
    const early = await Promise.race([stored, late]).catch(() => undefined);
    const retrying = early && !hasEnded(early.state) ? undefined : await findRetrying(channel, installation, options);
    if (retrying) return retrying;
    const report = await stored;
    return hasEnded(report.state) ? report : await withLiveFields(channel, report, options);
  } finally {
    abort();
  }
}

const ask = (channel: Channel, workflowId: string, options: CallOptions): Promise<RunReport> =>
  new RemoteRun(channel, workflowId, '', undefined).poll(options);

async function withLiveFields(channel: Channel, report: RunReport, options: CallOptions): Promise<RunReport> {
  try {
    const live = await ask(channel, report.workflowId, options);
    const { lastSignal, waiting, progress, retrying, stopping, reason = report.reason } = live;
    return { ...report, lastSignal, waiting, progress, retrying, stopping, reason };
  } catch (error) {
    // The run's workflow may be in the Temporal of another runner that shares the store.
    if (error instanceof NoRunError) return report;
    throw error;
  }
}

/** Returns undefined if no run of the installation is retrying an error or waiting to be planned, or if Temporal will not list its workflows. */
async function findRetrying(
  channel: Channel,
  installation: string,
  options: CallOptions,
): Promise<RunReport | undefined> {
  const { temporal, taskQueue } = channel;
  const ids = await temporal.runsOf({ installation, taskQueue, limit: MOST_QUERIED }, options.signal).catch(() => []);
  const reports = await Promise.all(ids.map((id) => ask(channel, id, options).catch(() => undefined)));
  const isDelayed = ({ retrying, reason, revision }: RunReport): boolean => retrying || Boolean(reason && !revision);
  return reports.find(
    (report) => report?.installation === installation && !hasEnded(report.state) && isDelayed(report),
  );
}
