/** Shorter values occur in ordinary words, so masking them would garble a text and hide nothing of worth. */
export const SHORTEST_SECRET = 4;

/** Replaces these exact texts with `***`. The longest goes first, since one may contain another. */
export function mask(text: string, hidden: Iterable<string>): string {
  const longestFirst = [...hidden].filter(Boolean).sort((a, b) => b.length - a.length);
  return longestFirst.reduce((masked, each) => masked.replaceAll(each, '***'), text);
}

/** The forms in which a message or a log may show a secret: whole, quoted, and line by line. */
export const formsOf = (secret: string): string[] =>
  [secret, JSON.stringify(secret).slice(1, -1), ...secret.split('\n')]
    .map((form) => form.trim())
    .filter((form) => form.length >= SHORTEST_SECRET);

export const maskSecrets = (text: string, secrets: string[]): string => mask(text, new Set(secrets.flatMap(formsOf)));
