import { maskSecrets } from '../../support/index.js';

const REASON_LIMIT = 2000;
/** The reasons of one answer or signal share this many characters, so that they fit one Temporal payload. */
export const REASONS_CHARACTERS = 400_000;

/** Makes a provider's message safe to show and store: masks the secrets, and limits its length. */
export function publicReason(text: string, secrets: string[]): string {
  return shorten(maskSecrets(String(text).replaceAll('\0', ''), secrets), REASON_LIMIT);
}

/** Keeps both ends: the start says what failed, and the end of a program's output says why. */
export function shorten(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit / 4)} … ${text.slice((-limit * 3) / 4)}`;
}
