import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

export const readJson = (path) => JSON.parse(readFileSync(inProject(path), 'utf8'));

export const readIfThere = (path) => (existsSync(inProject(path)) ? readFileSync(inProject(path), 'utf8') : undefined);

/** A hash of the names and the content of these files, and of all files in these folders. */
export function hashFiles(paths) {
  const hash = createHash('sha256');
  const add = (path) => {
    if (statSync(inProject(path)).isDirectory()) {
      for (const name of readdirSync(inProject(path)).sort()) add(join(path, name));
    } else hash.update(`${path}\0`).update(readFileSync(inProject(path)));
  };
  for (const path of paths) add(path);
  return hash.digest('hex');
}
