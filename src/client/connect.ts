import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from '@temporalio/client';
import type { Source } from '../formats/index.js';
import { CoppiceError, InvalidInputError } from '../model/core/index.js';
import type { Options, OptionsInput } from '../model/input/index.js';
import {
  hasEnded,
  labelOf,
  type ParcelContent,
  RECONCILE_WORKFLOW,
  type ReconcileInput,
  type RunReport,
  type SignalName,
  type SignalPayload,
  workflowIdOf,
} from '../model/run/index.js';
import {
  hashOf,
  hashText,
  Keyring,
  poll,
  runUrl,
  setting,
  stampFor,
  taskQueueName,
  temporalSettings,
  userAtHost,
} from '../support/index.js';
import { keyOfStackAt } from '../support/stack/index.js';
import type { TemporalCalls } from '../support/temporal/index.js';
import type { CallOptions, ClientOptions, Coppice, ExpireOptions, RollbackOptions, RunOptions } from './api.js';
import { installationOfRun, requireSameRequest } from './attach.js';
import { Channel } from './channel.js';
import { sendContent } from './content.js';
import { forPending } from './pending.js';
import { packPayload, RemoteRun } from './run.js';
import { readStatus } from './status.js';

type StartOptions = RunOptions & Pick<OptionsInput, 'fromRevision' | 'expire'>;

const DEFAULT_ADDRESS = 'localhost:7233';
const DELAY_POLL_MS = 3000;

/** Leaves out the options that do not change what is asked for. An option that is off counts as left out. */
function hashOfRequest(requestId: string, content: ParcelContent, flags: OptionsInput): string {
  const { yes, detach, reason, sender, diff, expectPlan, fromRevision, ...rest } = flags;
  const { action, to, payload } = fromRevision ?? {};
  const asked = Object.entries({ ...rest, action, to, items: payload?.items }).filter(([, value]) => value !== false);
  const { parameters, set } = content.options;
  return hashOf([requestId, content.installation, { ...parameters, ...set }, Object.fromEntries(asked)]);
}

/** A client for Coppice's workers. It needs Temporal's address and nothing else. */
export async function connect(options: ClientOptions = {}): Promise<Coppice> {
  const { callsThrough, openTemporal } = await import('../support/temporal/index.js');
  const { namespace, connection } = temporalSettings(options);
  const address = options.temporal ? (options.temporal.connection as Connection).options?.address : connection.address;
  // If the address is that of this user's embedded stack, the client uses the key that the stack has made.
  const encryptionKey =
    options.encryptionKey ??
    setting('COPPICE_ENCRYPTION_KEY') ??
    (await keyOfStackAt(options.connection?.address ?? address ?? DEFAULT_ADDRESS, namespace));
  const keyring = new Keyring(encryptionKey);
  if (options.temporal) {
    return clientOver(
      callsThrough(options.temporal),
      { ...options, namespace: options.temporal.options.namespace },
      keyring,
    );
  }
  const { dataConverter, interceptors } = options;
  const own = await openTemporal(namespace, { ...connection, ...options.connection }, { dataConverter, interceptors });
  return { ...clientOver(callsThrough(own), { ...options, namespace }, keyring), close: () => own.connection.close() };
}

/** Goes on until `call` is aborted. */
async function reportDelays(run: RemoteRun, onDelay: (reason: string) => void, call: CallOptions): Promise<void> {
  let last: string | undefined;
  const tell = async (): Promise<undefined> => {
    const { state, reason } = await run.poll(call);
    if (reason && reason !== last && !hasEnded(state)) onDelay(reason);
    last = reason;
  };
  // Most plans have ended by the first look.
  await sleep(DELAY_POLL_MS, undefined, call);
  await poll(tell, { everyMs: DELAY_POLL_MS, signal: call.signal });
}

/** A client whose connection belongs to the caller. */
export function clientOver(
  temporal: TemporalCalls,
  options: ClientOptions & { namespace: string },
  keyring = new Keyring(options.encryptionKey),
): Coppice {
  const channel = new Channel(temporal, options.taskQueue ?? taskQueueName(), keyring);
  const urlOf = (workflowId: string): string | undefined =>
    runUrl(options.uiUrl ?? setting('COPPICE_UI_URL'), options.namespace, workflowId);
  const runOf = (installation: string, workflowId: string): RemoteRun =>
    new RemoteRun(channel, workflowId, installation, urlOf(workflowId));

  async function start(mode: Options['mode'], source: Source, given: StartOptions = {}): Promise<RemoteRun> {
    const { signal, requestId, parameters, set, ...flags } = given;
    const { name } = source.installation;
    const { installation, readFrom } = source;
    const content: ParcelContent = { installation, options: { parameters, set, readFrom } };
    const requestHash = requestId === undefined ? undefined : hashOfRequest(requestId, content, flags);
    const unique = hashText(JSON.stringify([name, mode, requestId ?? randomUUID()])).slice(0, 16);
    const [label, workflowId] = [labelOf(name), workflowIdOf(name, unique)];
    // The payload of a run from a revision has a sender already.
    const sender = flags.sender ?? (flags.fromRevision ? undefined : userAtHost());
    const inClear = { installation: { name }, options: { ...flags, sender, mode, requestHash } };
    const sealed: ParcelContent = { ...content, stamp: stampFor(workflowId, inClear) };
    const input: ReconcileInput = { ...inClear, parcel: await sendContent(channel, sealed, { signal }) };
    const summary = `${flags.expire && mode !== 'plan' ? 'expire' : mode} \`${label}\``;
    // If the label differs from the name, a command with the label would not work.
    const details = `From a terminal: \`coppice status ${label === name ? name : 'NAME'}\``;
    const { taskQueue } = channel;
    const isNew = await temporal.start(
      { type: RECONCILE_WORKFLOW, workflowId, taskQueue, input, summary, details },
      signal,
    );
    if (!isNew) await requireSameRequest(channel, workflowId, requestHash, { signal });
    return new RemoteRun(channel, workflowId, name, urlOf(workflowId), source);
  }

  async function look(mode: 'plan' | 'drift', source: Source, given: StartOptions = {}): Promise<RunReport> {
    const run = await start(mode, source, given);
    const pending = forPending(given);
    if (options.onPlanDelay) reportDelays(run, options.onPlanDelay, pending.options).catch(() => {});
    const result = await channel.needingWorker(run.workflowId, run.result(given)).finally(pending.abort);
    const report = await run.whole(result, given, given.diff === true && result.state === 'succeeded');
    if (report.problems.length > 0) throw new InvalidInputError(report.problems);
    if (report.state !== 'succeeded') throw new CoppiceError(report.reason ?? `the plan was ${report.state}`);
    return report;
  }

  const plan = (source: Source, given?: StartOptions): Promise<RunReport> => look('plan', source, given);
  const fromRevision = (action: SignalName, payload: SignalPayload, to?: number): StartOptions => ({
    fromRevision: { action, to, payload: packPayload(keyring, payload) },
  });
  const toRollBack = ({ to, reason, sender, ...given }: RollbackOptions = {}): StartOptions => ({
    ...given,
    ...fromRevision('rollback', { reason, sender }, to),
  });

  const toExpire = ({ now, ...given }: ExpireOptions = {}): StartOptions => ({ ...given, expire: now ? 'now' : 'due' });

  return {
    plan,
    drift: (name, given) => look('drift', { installation: { name } }, given),
    planDestroy: (name, given) => plan({ installation: { name } }, { ...given, destroy: true }),
    start: (source, given) => start('apply', source, given),
    destroy: (name, given) => start('destroy', { installation: { name } }, given),
    resume: (name, { action = 'resume', payload = {}, ...given } = {}) =>
      start('apply', { installation: { name } }, { ...given, ...fromRevision(action, payload) }),
    planRollback: (name, given) => plan({ installation: { name } }, toRollBack(given)),
    rollback: (name, given) => start('apply', { installation: { name } }, toRollBack(given)),
    expire: (name, given) => start('apply', { installation: { name } }, toExpire(given)),
    planExpiry: (name, given) => plan({ installation: { name } }, toExpire(given)),
    cancelElsewhere: (installation, { signal, reason, sender = userAtHost() } = {}) =>
      channel.ask('cancelElsewhere', { installation, reason, sender }, { signal }),
    revisions: (installation, call = {}) => channel.ask('revisions', { installation }, call),
    diff: (installation, { from, to, signal }) => channel.ask('diff', { installation, from, to }, { signal }),
    outputs: async (installation, call = {}) =>
      (await channel.ask('outputs', { installation, masked: call.masked }, call)).outputs,
    run: async (workflowId, call = {}) => runOf(await installationOfRun(channel, workflowId, call), workflowId),
    async currentRun(installation, call = {}) {
      const { workflowId } = await channel.ask('currentRun', { installation }, call);
      return runOf(installation, workflowId);
    },
    list: ({ signal, ...filter } = {}) => channel.ask('list', filter, { signal }),
    status: (installation, call = {}) => readStatus(channel, installation, call),
    history: (installation, call = {}) => channel.ask('history', { installation, limit: call.limit }, call),
    graph: (installation, call = {}) => channel.ask('graph', { installation }, call),
    why: (installation, thing, call = {}) => channel.ask('why', { installation, thing }, call),
    forget: (installation, items, { signal, reason, sender = userAtHost() } = {}) =>
      channel.ask('forget', { installation, items, reason, sender }, { signal }),
    async import(installation, type, source, { signal, sender = userAtHost(), reason, namespace, context } = {}) {
      const sent = await sendContent(channel, source, { signal });
      return channel.ask(
        'import',
        { installation, type, source: sent, sender, reason, namespace, context },
        { signal },
      );
    },
    urlOf,
    async close() {},
  };
}
