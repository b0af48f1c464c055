import { isJsonObject } from './json.js';

/**
 * Why a step waits, has failed or has ended as it did, for programs. Its reason says the same to people, and nothing
 * reads that text. A cause has names and no free text. An error that Coppice knows nothing about has none.
 */
export type Cause =
  /** The object's deletion was accepted, and these finalizers keep it. */
  | { kind: 'terminating'; finalizers: Finalizer[] }
  /** The API server has answered with this HTTP status. */
  | { kind: 'refused'; status: number }
  /** A hook has failed. `isOptional`: the step can be resumed without its hooks. */
  | { kind: 'hook-failed'; hook: string; isOptional?: true }
  /** The thing was left in place, since someone else has made it or taken it over. */
  | { kind: 'not-ours' }
  /** A person has skipped the step. */
  | { kind: 'skipped' };

export type Finalizer = {
  name: string;
  /** Kubernetes itself takes it off once that is safe, so removing it would do harm. */
  isBuiltIn?: true;
  /** The workload that has to remove it, if one was found. */
  controller?: string;
  /** False if that has no ready Pod, or if the cluster has no such workload. Absent if that is unknown. */
  isRunning?: boolean;
};

/** Providers and signals can send anything, and workflow code must not throw on it. */
export function isCause(value: unknown): value is Cause {
  if (!isJsonObject(value) || typeof value.kind !== 'string') return false;
  if (value.kind !== 'terminating') return true;
  const { finalizers } = value;
  return Array.isArray(finalizers) && finalizers.every((each) => isJsonObject(each) && typeof each.name === 'string');
}

/** Gives an error the cause that its step will report. `Error.cause` has another meaning, hence the field's name. */
export const withCause = <E extends Error>(error: E, stepCause: Cause): E => Object.assign(error, { stepCause });

/** The cause of the error, or else of the errors that it wraps. */
export function causeOf(error: unknown): Cause | undefined {
  const chain = new Set([error]);
  for (const link of chain) {
    if (!(link instanceof Error)) continue;
    if ('stepCause' in link && isCause(link.stepCause)) return link.stepCause;
    chain.add(link.cause);
  }
  return undefined;
}
