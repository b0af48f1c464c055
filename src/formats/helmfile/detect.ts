import { existsSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { filesUnder, readText } from '../files/disk.js';
import { kustomizationAt } from '../kustomize/build.js';

const DEFAULT_NAMES = ['helmfile.yaml', 'helmfile.yaml.gotmpl', 'helmfile.d'];

/** Returns the helmfile or `helmfile.d` that helmfile would read in this folder, or else `path` itself. */
export function withHelmfileDefault(path: string): string {
  if (!statSync(path).isDirectory() || kustomizationAt(path)) return path;
  const main = DEFAULT_NAMES.map((name) => join(path, name)).find(existsSync);
  return main && !hasOnlyPlainHelmfiles(path, main) ? main : path;
}

/** A folder of nothing but plain helmfiles is read whole. Reading only its helmfile.yaml would prune the others' releases. */
function hasOnlyPlainHelmfiles(folder: string, main: string): boolean {
  if (basename(main) !== 'helmfile.yaml') return false;
  const skip = (path: string, isFolder: boolean): boolean =>
    isFolder ? basename(path) === '.git' : !/\.(ya?ml|json)$/i.test(path);
  for (const { path } of filesUnder(folder, skip)) {
    const text = readText(path);
    if (!/^(releases|repositories):/m.test(text) || /^(helmfiles|bases):/m.test(text)) return false;
  }
  return true;
}

/** Whether this is a file or folder that goes to helmfile without being parsed, since it may be a template. */
export function isHelmfileTemplate(path: string): boolean {
  const name = basename(path);
  if (name.endsWith('.gotmpl')) return true;
  if (name === 'helmfile.d')
    return [...filesUnder(path, (_, isFolder) => isFolder)].some((file) => isHelmfileTemplate(file.path));
  // Before version 1, helmfile rendered .yaml files too. An action that starts a line or a value is no valid YAML.
  return /^helmfile.*\.ya?ml$/.test(name) && /^[ -]*([\w.]+: +)?\{\{/m.test(readText(path));
}
