import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { InterruptedError, PermanentError } from '../../model/core/index.js';
import { waitingFor } from '../index.js';
import {
  type Invocation,
  type Limits,
  type ProgramResult,
  STDOUT_LIMIT_MIB,
  stopNow,
  TERMINATION_GRACE_MS,
} from './messages.js';
import { type StartedProgram, startSupervised } from './supervisor.js';

export type { Invocation, ProgramResult };

export interface Attempt {
  signal: AbortSignal;
  deadline: number;
  onLock(listener: (until: number) => void): void;
}

/** SIGKILL comes this long before a lock lapses, so that the program is dead when the next attempt may start. */
const LOCK_MARGIN_MS = 500;
const QUOTED_CHARACTERS = 1000;

/**
 * Runs a program, with no shell, and settles only when it and its descendants are dead. They end with the attempt's
 * deadline, its signal, the worker's lock on the thing, or the worker; then this throws. Any exit status is a result.
 */
export async function runProgram(attempt: Attempt, invocation: Invocation): Promise<ProgramResult> {
  const { signal, deadline } = attempt;
  signal.throwIfAborted();
  // The grace period shrinks with the timeout, so that it does not take most of a short attempt's time.
  const timesOutAt = deadline - Math.min(TERMINATION_GRACE_MS, (deadline - Date.now()) / 10);
  let lockedUntil = Number.POSITIVE_INFINITY;
  let started: StartedProgram | undefined;
  const limits = (): Limits => {
    const lastMoment = lockedUntil - LOCK_MARGIN_MS;
    const terminateAt = Math.min(timesOutAt, lastMoment - TERMINATION_GRACE_MS);
    const inTime = { terminateAt, killAt: Math.min(deadline, lastMoment) };
    return signal.aborted ? stopNow(inTime) : inTime;
  };
  const sendLimits = (): void => started?.limit(limits());
  attempt.onLock((until) => {
    lockedUntil = until;
    sendLimits();
  });
  started = startSupervised(invocation, limits());
  signal.addEventListener('abort', sendLimits);
  const { program } = invocation;
  const outcome = await waitingFor({ subject: `the program ${basename(program)}` }, started.outcome).finally(() =>
    signal.removeEventListener('abort', sendLimits),
  );

  switch (outcome.type) {
    case 'exited':
      return outcome.result;
    case 'unstarted':
      throw await explainNoStart(invocation, outcome.code);
    case 'flooded':
      throw new PermanentError(`${program} wrote more than ${STDOUT_LIMIT_MIB} MiB to standard output`);
    case 'stopped': {
      const stopped = (why: string): string => withErrorOutput(`${program} ${why}`, outcome.stderr, outcome.stdoutTail);
      if (Date.now() >= timesOutAt) throw new Error(stopped('timed out and was stopped'));
      throw new InterruptedError(stopped('was stopped, as its attempt was interrupted'));
    }
  }
}

/** Adds the last lines of a program's error output to a message, and those of its standard output if they are given. */
export function withErrorOutput(message: string, stderr: string, stdout = ''): string {
  const [errors, output] = [endOf(stderr, QUOTED_CHARACTERS), endOf(stdout, QUOTED_CHARACTERS * 0.75)];
  return `${message}${errors && `: ${errors}`}${output && `\nstandard output: ${output}`}`;
}

function endOf(output: string, characters: number): string {
  const text = stripVTControlCharacters(output).trim();
  if (text.length <= characters) return text;
  // The cut falls between lines or words: the rest of a secret value that was cut in two would escape masking.
  const end = text.slice(-characters);
  return `... ${end.replace(end.includes('\n') ? /^.*\n/ : /^\S*\s*/, '')}`;
}

async function explainNoStart({ program, cwd }: Invocation, code?: string): Promise<Error> {
  if (cwd !== undefined && !(await stat(cwd).catch(() => undefined))?.isDirectory()) {
    return new PermanentError(`${program} cannot run, because the folder ${cwd} does not exist on the worker`);
  }
  switch (code) {
    case 'ENOENT':
    case 'ENOTDIR': {
      const where = program.includes('/') ? '(or the interpreter in its #! line) was not found' : 'is not on PATH';
      return new PermanentError(`the program ${program} ${where} on the worker`);
    }
    case 'EACCES':
      return new PermanentError(`the program ${program} is not executable; give it permission with chmod +x`);
    case 'E2BIG':
      return new PermanentError(`the arguments of ${program} are too long for the system; pass them in a file`);
    case 'ERR_INVALID_ARG_VALUE':
      return new PermanentError(`${program} cannot run, because its name is empty or an argument has a NUL character`);
    default:
      return new Error(`${program} could not be started (${code})`);
  }
}
