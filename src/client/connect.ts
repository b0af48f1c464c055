import { randomUUID } from 'node:crypto';
import { Client, Connection, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Source } from '../formats/index.js';
import { CoppiceError, InvalidInputError, UnavailableError } from '../model/core/index.js';
import type { Options, OptionsInput } from '../model/input/index.js';
import {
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
  hashOfClearInput,
  hashText,
  Keyring,
  runUrl,
  setting,
  taskQueueName,
  temporalSettings,
} from '../support/index.js';
import type { ClientOptions, Coppice, RollbackOptions, RunOptions } from './api.js';
import { installationOfRun, requireSameRequest } from './attach.js';
import { Channel, rootMessage } from './channel.js';
import { defaultSender, packPayload, RemoteRun } from './run.js';
import { readStatus } from './status.js';

type StartOptions = RunOptions & Pick<OptionsInput, 'fromRevision'>;

const HISTORY_LIMIT = 200;

async function openTemporal(options: ClientOptions): Promise<Client> {
  const { namespace, connection } = temporalSettings(options);
  const settings = { ...connection, ...options.connection };
  try {
    return new Client({ namespace, connection: await Connection.connect(settings) });
  } catch (error) {
    const where = settings.address ?? 'localhost:7233';
    const message = `Temporal at ${where} cannot be reached (${rootMessage(error as Error)}). Check TEMPORAL_ADDRESS.`;
    throw new UnavailableError(message, { cause: error });
  }
}

/** Leaves out the options that do not change what is asked for. An option that is off counts as left out. */
function hashOfRequest(requestId: string, content: ParcelContent, flags: OptionsInput): string {
  const { yes, detach, diff, expectPlan, fromRevision, ...rest } = flags;
  const { action, to, payload } = fromRevision ?? {};
  const asked = Object.entries({ ...rest, action, to, items: payload?.items }).filter(([, value]) => value !== false);
  const { parameters, set } = content.options;
  return hashOf([requestId, content.installation, { ...parameters, ...set }, Object.fromEntries(asked)]);
}

/** A client for Coppice's workers. It needs Temporal's address and nothing else. */
export async function connect(options: ClientOptions = {}): Promise<Coppice> {
  const keyring = new Keyring(options.encryptionKey ?? setting('COPPICE_ENCRYPTION_KEY'));
  const temporal = options.temporal ?? (await openTemporal(options));
  const channel = new Channel(temporal, options.taskQueue ?? taskQueueName(), keyring);
  const urlOf = (workflowId: string): string | undefined =>
    runUrl(options.uiUrl ?? setting('COPPICE_UI_URL'), temporal.options.namespace, workflowId);
  const runOf = (installation: string, workflowId: string): RemoteRun =>
    new RemoteRun(channel, temporal.workflow.getHandle(workflowId), installation, urlOf(workflowId));

  async function start(mode: Options['mode'], source: Source, given: StartOptions = {}): Promise<RemoteRun> {
    const { signal, requestId, parameters, set, ...flags } = given;
    const { name } = source.installation;
    const content: ParcelContent = { installation: source.installation, options: { parameters, set } };
    const requestHash = requestId === undefined ? undefined : hashOfRequest(requestId, content, flags);
    const unique = hashText(JSON.stringify([name, mode, requestId ?? randomUUID()])).slice(0, 16);
    const [label, workflowId] = [labelOf(name), workflowIdOf(name, unique)];
    const inClear = { installation: { name }, options: { ...flags, mode, requestHash } };
    const sealed: ParcelContent = { ...content, sentWith: hashOfClearInput(workflowId, inClear) };
    const input: ReconcileInput = { ...inClear, parcel: await channel.send(sealed, { signal }) };
    const handle = await channel.call({ signal }, () =>
      temporal.workflow
        .start(RECONCILE_WORKFLOW, {
          workflowId,
          taskQueue: channel.taskQueue,
          args: [input],
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
          staticSummary: `${mode} \`${label}\``,
          // If the label differs from the name, a command with the label would not work.
          staticDetails: `From a terminal: \`coppice status ${label === name ? name : 'NAME'}\``,
        })
        .catch(async (error: unknown) => {
          if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
          await requireSameRequest(channel, workflowId, requestHash);
          return undefined;
        }),
    );
    return new RemoteRun(channel, handle ?? temporal.workflow.getHandle(workflowId), name, urlOf(workflowId), source);
  }

  async function plan(source: Source, given: StartOptions = {}): Promise<RunReport> {
    const run = await start('plan', source, given);
    const result = await channel.needingWorker(run.handle, run.result(given));
    const report = await run.whole(result, given, given.diff === true && result.state === 'succeeded');
    if (report.problems.length > 0) throw new InvalidInputError(report.problems);
    if (report.state !== 'succeeded') throw new CoppiceError(report.reason ?? `the plan was ${report.state}`);
    return report;
  }

  const fromRevision = (action: SignalName, payload: SignalPayload, to?: number): StartOptions => ({
    fromRevision: { action, to, payload: packPayload(keyring, payload) },
  });
  const toRollBack = ({ to, reason, sender, ...given }: RollbackOptions = {}): StartOptions => ({
    ...given,
    ...fromRevision('rollback', { reason, sender }, to),
  });

  return {
    plan,
    planDestroy: (name, given) => plan({ installation: { name } }, { ...given, destroy: true }),
    start: (source, given) => start('apply', source, given),
    destroy: (name, given) => start('destroy', { installation: { name } }, given),
    resume: (name, { action = 'resume', payload = {}, ...given } = {}) =>
      start('apply', { installation: { name } }, { ...given, ...fromRevision(action, payload) }),
    planRollback: (name, given) => plan({ installation: { name } }, toRollBack(given)),
    rollback: (name, given) => start('apply', { installation: { name } }, toRollBack(given)),
    cancelElsewhere: (installation, { signal, reason, sender = defaultSender() } = {}) =>
      channel.ask('cancelElsewhere', { installation, reason, sender }, { signal }),
    revisions: (installation, call = {}) => channel.ask('revisions', { installation }, call),
    outputs: async (installation, call = {}) => (await channel.ask('outputs', { installation }, call)).outputs,
    run: async (workflowId, call = {}) => runOf(await installationOfRun(channel, workflowId, call), workflowId),
    async currentRun(installation, call = {}) {
      const { workflowId } = await channel.ask('currentRun', { installation }, call);
      return runOf(installation, workflowId);
    },
    list: (call = {}) => channel.ask('list', {}, call),
    status: (installation, call = {}) => readStatus(channel, installation, call),
    history: (installation, call = {}) =>
      channel.ask('history', { installation, limit: call.limit ?? HISTORY_LIMIT }, call),
    graph: (installation, call = {}) => channel.ask('graph', { installation }, call),
    forget: (installation, items, { signal, reason, sender = defaultSender() } = {}) =>
      channel.ask('forget', { installation, items, reason, sender }, { signal }),
    async import(installation, type, source, { signal, sender = defaultSender(), reason, namespace, context } = {}) {
      const sent = await channel.send(source, { signal });
      return channel.ask(
        'import',
        { installation, type, source: sent, sender, reason, namespace, context },
        { signal },
      );
    },
    urlOf,
    async close() {
      if (!options.temporal) await temporal.connection.close();
    },
  };
}
