import type { Coppice, Run } from '../../client/index.js';
import { type JsonObject, SignalDroppedError } from '../../model/core/index.js';
import type { SignalName, SignalPayload } from '../../model/run/index.js';
import { commandLine } from '../../support/index.js';
import { openClient } from '../connection.js';
import { failure } from '../failure.js';
import { type CommandResult, EXIT, UsageError, whenInterrupted } from '../outcome.js';
import { runLink } from '../render/result.js';
import { hanging } from '../render/text.js';
import { print } from '../terminal.js';
import { RunFollower, runOutcome, runUnderWay } from './follow.js';

export interface SignalFlags {
  reason?: string;
  detach?: boolean;
}

interface ResumeFlags extends SignalFlags {
  spec?: string;
  removeFinalizer?: string;
  hooks?: boolean;
}

export async function resume(name: string, items: string[], flags: ResumeFlags): Promise<CommandResult> {
  if (flags.spec !== undefined && items.length !== 1) {
    throw new UsageError('--spec is for one item. Name it: coppice resume NAME ITEM');
  }
  if (flags.removeFinalizer !== undefined && items.length === 0) {
    throw new UsageError('--remove-finalizer needs the items that lose it. Name them: coppice resume NAME ITEM...');
  }
  const corrected = flags.spec === undefined ? undefined : await readSpec(flags.spec);
  const spec = flags.hooks === false ? { ...corrected, noHooks: true } : corrected;
  return sendSignal(
    'resume',
    name,
    { items: items.length > 0 ? items : undefined, spec, finalizer: flags.removeFinalizer },
    flags,
  );
}

async function readSpec(file: string): Promise<JsonObject> {
  const { readCorrection } = await import('../../formats/index.js');
  return readCorrection(file);
}

/** Signals the run under way. If there is none, starts a run that goes on with the newest revision. */
export async function sendSignal(
  signal: Exclude<SignalName, 'rollback'>,
  name: string,
  payload: SignalPayload,
  flags: SignalFlags,
): Promise<CommandResult> {
  const coppice = await openClient();
  const run = await runUnderWay(coppice, name);
  if (run) return signalRun(coppice, run, signal, payload, flags);
  const started = await coppice.resume(name, { action: signal, payload: { ...payload, reason: flags.reason } });
  return follow(new RunFollower(started, { showsPlan: true }), flags);
}

export async function signalRun(
  coppice: Coppice,
  run: Run,
  signal: SignalName,
  payload: SignalPayload,
  flags: SignalFlags,
): Promise<CommandResult> {
  warnIfInterrupted(run, `The run may have received ${signal}.`);
  try {
    const { reason } = await run.signal(signal, { ...payload, reason: flags.reason });
    print(process.stderr, hanging(`${signal}: `, reason));
  } catch (error) {
    if (error instanceof SignalDroppedError) return failure(error, await coppice.status(run.installation));
    throw error;
  }
  return follow(new RunFollower(run), flags);
}

async function follow(follower: RunFollower, flags: SignalFlags): Promise<CommandResult> {
  await (flags.detach ? follower.untilPlanned() : follower.untilRest());
  return follower.outcome(flags);
}

export async function cancel(name: string, { reason }: SignalFlags): Promise<CommandResult> {
  const coppice = await openClient();
  const run = await runUnderWay(coppice, name);
  if (!run) return { ...runOutcome(await coppice.cancelElsewhere(name, { reason }), undefined), status: EXIT.done };
  warnIfInterrupted(run, 'If the run has received the request, it stops once its steps in flight have ended.');
  print(process.stderr, [runLink(run.workflowId, run.url), 'Cancelling. Steps in flight end first.']);
  const report = await run.cancel({ reason });
  const outcome = runOutcome(report, run.url);
  return report.state === 'cancelled' ? { ...outcome, status: EXIT.done } : outcome;
}

function warnIfInterrupted({ installation, workflowId }: Run, warning: string): void {
  whenInterrupted(() => ({
    json: { installation, workflowId },
    lines: [`Interrupted. ${warning} To see:`, `  ${commandLine('status', [installation])}`],
  }));
}
