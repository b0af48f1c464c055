import { InvalidInputError, type ProblemCode } from '../model/core/index.js';
import { type CommandResult, EXIT } from './outcome.js';
import { renderProblems } from './render/result.js';
import { hanging } from './render/text.js';

// The errors that exit with status 2. They are listed by name, so that the modules that define them need not be loaded.
const REFUSALS = new Set([
  'UsageError',
  'UnknownInstallationError',
  'NoRunError',
  'SignalDroppedError',
  'StackError',
  'KeyError',
  'SettingError',
  'StoreError',
]);
const CODES: Record<string, ProblemCode> = {
  UnknownInstallationError: 'unknown-installation',
  NoRunError: 'nothing-to-do',
};
const BUGS = [TypeError, ReferenceError, RangeError];

/** Returns the outcome of a command that threw. `known` has further fields for its JSON. */
export function failure(thrown: unknown, known: object = {}): CommandResult {
  if (thrown instanceof InvalidInputError) {
    const { message, problems } = thrown;
    const json = { ...known, error: message, problems };
    return { json, lines: renderProblems(problems), status: EXIT.refused, isError: true };
  }
  const error = thrown instanceof Error ? thrown : new Error(String(thrown));
  const message = messageWithCauses(error);
  const text = BUGS.some((kind) => error instanceof kind) ? (error.stack ?? message) : message;
  const code = CODES[error.name];
  return {
    json: { ...known, error: message, problems: code ? [{ code, message }] : [] },
    lines: hanging('error: ', text, 'red'),
    status: REFUSALS.has(error.name) ? EXIT.refused : EXIT.failed,
    isError: true,
  };
}

function messageWithCauses({ message, cause }: Error): string {
  return cause instanceof Error && !message.includes(cause.message)
    ? `${message}\n${messageWithCauses(cause)}`
    : message;
}
