import { type Json, type JsonObject, PermanentError, withCause } from '../../model/core/index.js';

export type Status = {
  message?: string;
  reason?: string;
  details?: { name?: string; kind?: string; causes?: JsonObject[] };
};

/** An error response from the API server, with the server's message. */
export class ApiError extends Error {
  override name = 'ApiError';

  constructor(
    readonly code: number,
    readonly status: Status,
  ) {
    super(status.message ?? `the API server answered with status ${code}`);
    withCause(this, { kind: 'refused', status: code });
  }
}

export const hasCode = (error: unknown, ...codes: number[]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code);

/** Returns a `.catch` handler that turns these status codes into undefined, and rethrows other errors. */
export const ignoring =
  (...codes: number[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
  };

/**
 * Whether the error says that the object does not exist. A 404 from a proxy or for an unserved path names no object,
 * and does not count.
 */
export const isAbsence = (error: unknown): boolean =>
  hasCode(error, 404) && error.status.reason === 'NotFound' && Boolean(error.status.details?.name);

export const isNamespaceTerminating = (error: unknown): boolean =>
  hasCode(error, 403) && (error.status.details?.causes ?? []).some((cause) => cause.reason === 'NamespaceTerminating');

// Server-side apply reports a field that is unknown or of the wrong type as an internal error.
const MALFORMED = /^failed to create typed patch object/;

/** Whether a Service asks for a node port or cluster IP that another one has, and may yet give up. */
export const isAddressTaken = (error: unknown): boolean =>
  hasCode(error, 422) && /already allocated/.test(error.message);

export const isMalformed = (error: unknown): error is ApiError => hasCode(error, 500) && MALFORMED.test(error.message);

/** The message of an error's cause without the value that it quotes, which can be a whole Pod template. */
export const withoutValue = (message: Json | undefined): string =>
  String(message).replace(/^Invalid value: ("(?:[^"\\]|\\.)*"|[^\n]*[}\]]): /, '');

const LONGEST_QUOTED = 600;

/** The server's message. A long one is cut down to the fields and what is wrong with each. */
export function briefMessage({ message, status }: ApiError): string {
  const causes = status.details?.causes?.filter(({ field }) => field) ?? [];
  if (message.length <= LONGEST_QUOTED || causes.length === 0) return message;
  return `it is invalid: ${causes.map(({ field, message }) => `${field}: ${withoutValue(message)}`).join('; ')}`;
}

/**
 * Wraps an error that a retry cannot fix in a PermanentError. Forbidden is retried, because new RBAC rules and quotas
 * take a moment to apply.
 */
export function asPermanentIfInvalid(error: unknown): unknown {
  const invalid = hasCode(error, 400, 405, 413, 415, 422) || isMalformed(error);
  return invalid && !isAddressTaken(error) ? new PermanentError(briefMessage(error)) : error;
}
