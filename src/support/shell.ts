/** The characters that could move a terminal's cursor, start a new line or reverse the reading order. */
const CONTROLS = /(?!\t)[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Spells control characters out. The escapes are JSON's, so a line of JSON stays valid. */
export const printable = (text: string): string =>
  text.replace(CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`);

const bytesOf = (character: string): string =>
  Buffer.from(character)
    .toString('hex')
    .replace(/../g, (byte) => `\\x${byte}`);

/** Quotes text as one word for a shell. The result has no line break. */
export function shellWord(word: string): string {
  if (/^[\w@%+:,./-][\w@%+:,./=-]*$/.test(word)) return word;
  if (word.search(CONTROLS) < 0) return `'${word.replaceAll("'", "'\\''")}'`;
  return `$'${word.replace(/['\\]/g, '\\$&').replace(CONTROLS, bytesOf)}'`;
}

/** A command to paste. `flags` are shown as they are; `names` are quoted, and never taken for flags. */
export function commandLine(command: string, names: string[], flags: string[] = []): string {
  const quoted = names.map(shellWord);
  const words = names.some((name) => name.startsWith('-')) ? [...flags, '--', ...quoted] : [...quoted, ...flags];
  return ['coppice', command, ...words].join(' ');
}
