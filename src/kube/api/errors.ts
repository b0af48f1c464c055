import type { JsonObject } from '../../model/core/index.js';
import { PermanentError } from '../../model/core/index.js';

export type Status = {
  message?: string;
  reason?: string;
  details?: { name?: string; kind?: string; causes?: JsonObject[] };
};

/** The server answered, and not with success. The message is the server's own. */
export class ApiError extends Error {
  override name = 'ApiError';

  constructor(
    readonly code: number,
    readonly status: Status,
  ) {
    super(status.message ?? `the API server answered with status ${code}`);
  }
}

export const hasCode = (error: unknown, ...codes: number[]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code);

/** For `.catch`: turns these answers into undefined. */
export const ignoring =
  (...codes: number[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
  };

/** A proxy, or a server that no longer serves the path, says 404 too, but names no object. */
export const isAbsence = (error: unknown): boolean =>
  hasCode(error, 404) && error.status.reason === 'NotFound' && Boolean(error.status.details?.name);

export const isNamespaceTerminating = (error: unknown): boolean =>
  hasCode(error, 403) && (error.status.details?.causes ?? []).some((cause) => cause.reason === 'NamespaceTerminating');

// Server-side apply reports a field that is unknown or of the wrong type as an internal error.
const MALFORMED = /^failed to create typed patch object/;

/** The same request would be refused again. Forbidden is not among these: rights and quotas come a moment late. */
export function asPermanentIfInvalid(error: unknown): unknown {
  const invalid = hasCode(error, 400, 405, 413, 415, 422) || (hasCode(error, 500) && MALFORMED.test(error.message));
  return invalid ? new PermanentError(error.message) : error;
}
