import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setting } from './environment.js';

export const SECRET_VARIABLE_PREFIX = 'COPPICE_SECRET_';

/**
 * Returns the value of `${{ secrets.NAME }}` on this worker, or why it has none. An empty value counts as missing: a CI
 * job that lacks a secret gets an empty variable. `name` must be a valid secret name, which cannot be a path.
 */
export function readSecret(name: string): { value: string } | { missing: string } {
  const variable = SECRET_VARIABLE_PREFIX + name;
  const folder = setting('COPPICE_SECRETS_DIR');
  const file = folder && join(folder, name);
  try {
    const value = setting(variable) ?? (file && withoutFileEnding(readFileSync(file, 'utf8')));
    if (value) return { value };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== 'ENOENT') return { missing: `the secret ${name} cannot be read from ${file} (${code})` };
  }
  const place = file ? `the file ${file}` : `a file ${name} in COPPICE_SECRETS_DIR`;
  return { missing: `the secret ${name} is missing or empty; give the worker the variable ${variable}, or ${place}` };
}

/** Drops a byte order mark, and the line break after a value of one line. A PEM file needs its last line break. */
const withoutFileEnding = (text: string): string => text.replace(/^\uFEFF/, '').replace(/^([^\r\n]*)\r?\n$/, '$1');
