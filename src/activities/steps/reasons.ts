import type { Json } from '../../model/core/index.js';

const REASON_LIMIT = 2000;
// Masking anything shorter would garble reasons and hide nothing worth hiding.
const SHORTEST_SECRET = 4;

export function stringsIn(value: Json | undefined): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** A provider's words as they may be shown and stored: without secrets, and of bounded length. */
export function publicReason(text: string, secrets: string[]): string {
  let reason = String(text).replaceAll('\0', '');
  const forms = secrets.flatMap((secret) => [secret, ...secret.split('\n'), JSON.stringify(secret).slice(1, -1)]);
  for (const form of [...new Set(forms)].sort((a, b) => b.length - a.length)) {
    if (form.trim().length >= SHORTEST_SECRET) reason = reason.replaceAll(form.trim(), '***');
  }
  return shorten(reason, REASON_LIMIT);
}

/** Keeps both ends: the start says what failed, and the end of a program's output says why. */
export function shorten(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit / 4)} … ${text.slice((-limit * 3) / 4)}`;
}
