import { type Cause, type Explained, isCause } from '../../model/core/index.js';
import { maskerOf } from '../../support/index.js';

const REASON_LIMIT = 2000;
/** The reasons of one answer or signal share this many characters, so that they fit one Temporal payload. */
export const REASONS_CHARACTERS = 400_000;

/** Returns what makes a provider's message safe to show and store: it masks the secrets, and limits the length. */
export function publicReasons(secrets: string[]): (text: string) => string {
  const masked = maskerOf(secrets);
  return (text) => shorten(masked(String(text).replaceAll('\0', '')), REASON_LIMIT);
}

export const publicReason = (text: string, secrets: string[]): string => publicReasons(secrets)(text);

/** A provider's cause, if it is safe to show and store: well formed, no longer than a reason, and free of the secrets. */
export function publicCause(cause: unknown, secrets: string[]): Cause | undefined {
  if (!isCause(cause)) return undefined;
  const text = JSON.stringify(cause);
  return publicReason(text, secrets) === text ? cause : undefined;
}

type Why = Omit<Explained, 'item'>;

/** Fits a reason and its cause into a payload, each in `room` characters. The store keeps both whole. */
export const fitted = ({ reason, cause }: Why, room: number): Why => ({
  reason: shorten(reason, room),
  ...(cause && JSON.stringify(cause).length <= room && { cause }),
});

/** Keeps both ends: the start says what failed, and the end of a program's output says why. */
function shorten(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit / 4)} … ${text.slice((-limit * 3) / 4)}`;
}
