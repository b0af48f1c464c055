const REASON_LIMIT = 2000;
// Shorter values are not masked: they occur in ordinary words, and masking them would make reasons unreadable.
const SHORTEST_SECRET = 4;

/** Makes a provider's message safe to show and store: masks the secrets, and limits its length. */
export function publicReason(text: string, secrets: string[]): string {
  return shorten(maskSecrets(String(text).replaceAll('\0', ''), secrets), REASON_LIMIT);
}

export function maskSecrets(text: string, secrets: string[]): string {
  let masked = text;
  const forms = secrets.flatMap((secret) => [secret, ...secret.split('\n'), JSON.stringify(secret).slice(1, -1)]);
  for (const form of [...new Set(forms)].sort((a, b) => b.length - a.length)) {
    if (form.trim().length >= SHORTEST_SECRET) masked = masked.replaceAll(form.trim(), '***');
  }
  return masked;
}

/** Keeps both ends: the start says what failed, and the end of a program's output says why. */
export function shorten(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit / 4)} … ${text.slice((-limit * 3) / 4)}`;
}

export { stringsIn } from '../../model/core/index.js';
