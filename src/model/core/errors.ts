import { type Problem, withCode } from './problem.js';

/** The base of every error that the client throws by itself. */
export class CoppiceError extends Error {
  override name = 'CoppiceError';
}

/** The input is invalid, or a check refused it. Nothing has changed. */
export class InvalidInputError extends CoppiceError {
  override name = 'InvalidInputError';
  readonly problems: Problem[];

  constructor(problems: Problem[]) {
    super(problems.map(describeProblem).join('\n'));
    this.problems = problems.map(withCode);
  }
}

export class UnknownInstallationError extends CoppiceError {
  override name = 'UnknownInstallationError';
}

export class NoRunError extends CoppiceError {
  override name = 'NoRunError';
}

export class SignalDroppedError extends CoppiceError {
  override name = 'SignalDroppedError';
}

/** Temporal cannot be reached, or no worker answers. */
export class UnavailableError extends CoppiceError {
  override name = 'UnavailableError';
}

export const describeProblem = ({ where, message }: Problem): string =>
  where?.length ? `${where.join(' and ')}: ${message}` : message;
