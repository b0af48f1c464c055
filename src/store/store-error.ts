import { KeyError } from '../support/index.js';

/** The store cannot be used as asked. Nothing in it has changed. */
export class StoreError extends Error {
  override name = 'StoreError';
}

/** A stored value is missing or damaged. */
export class UnreadableError extends Error {
  override name = 'UnreadableError';
}

/** Whether a stored value cannot be read, however often that is tried: it is lost, damaged or sealed with another key. */
export const isUnreadable = (error: unknown): error is Error =>
  error instanceof UnreadableError || error instanceof KeyError;

// PostgreSQL's classes "data exception" and "program limit exceeded", and SQLite's limit on the size of a value.
const REFUSED_DATA = /^(22|54)[0-9A-Z]{3}$|^SQLITE_TOOBIG$/;

/** Whether the database refuses what was written, as opposed to being down or full. */
export const refusesData = (error: unknown): boolean => REFUSED_DATA.test(String((error as { code?: string })?.code));
