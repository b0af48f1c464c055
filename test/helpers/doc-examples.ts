import { readFileSync } from 'node:fs';
import { packageFile } from '../../src/support/package-file.js';

/** The code blocks in one language on a page of docs/. */
export function examplesIn(page, language) {
  const text = readFileSync(packageFile(`docs/${page}`), 'utf8');
  return [...text.matchAll(/^```(\w+)\n(.*?)^```/gms)]
    .filter(([, name]) => name === language)
    .map(([, , code]) => code);
}
