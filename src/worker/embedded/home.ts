import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { homeFolder, setting, stateNamespace } from '../../support/index.js';
import { StackError } from '../../support/stack/index.js';

const STICKY_BIT = 0o1000;

export const logFile = (home: string): string => join(home, 'stack.log');

/** Returns the stack's folder, after creating it if need be and making it private. */
export function prepareHome(): string {
  if (process.platform === 'win32') {
    throw new StackError('The embedded stack needs Linux or macOS. Use WSL, or set TEMPORAL_ADDRESS.');
  }
  const isStoreKept = setting('COPPICE_HOME') ?? stateNamespace() ?? setting('COPPICE_DATABASE_URL');
  if (!['false', '0', undefined].includes(setting('CI')) && !isStoreKept) {
    throw new StackError(
      'CI is set, and an inventory that is lost with the job would leave orphans behind. ' +
        'Set TEMPORAL_ADDRESS, or set COPPICE_HOME to a folder that is kept between jobs, ' +
        'or set COPPICE_STATE_NAMESPACE to keep the inventory in the cluster.',
    );
  }
  const home = homeFolder();
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    if (statSync(home).mode & STICKY_BIT) throw new Error('all users share it');
    chmodSync(home, 0o700);
    return realpathSync(home);
  } catch (cause) {
    const why = (cause as Error).message;
    throw new StackError(`Coppice cannot keep its data in ${home} (${why}). Set COPPICE_HOME to a folder of its own.`);
  }
}

const newKey = (): string => randomBytes(32).toString('base64');

export const keyFile = (home: string): string => join(home, 'encryption.key');

/** The home's own key, or undefined if it has none. */
export const readLocalKey = (home: string): string | undefined =>
  existsSync(keyFile(home)) ? readFileSync(keyFile(home), 'utf8').trim() : undefined;

/**
 * The home's own key. A new one is made only if there is no COPPICE_ENCRYPTION_KEY. `discardIfNew` is for when the store
 * turns out to be sealed with another: a wrong key in the place of a lost one would hide the loss.
 */
export function localKeyOf(home: string): { localKey?: string; discardIfNew(): void } {
  // With the store in a cluster, the key seals only what passes through Temporal's memory, and is not saved.
  if (stateNamespace()) return { localKey: newKey(), discardIfNew() {} };
  const isNew = !readLocalKey(home) && !setting('COPPICE_ENCRYPTION_KEY');
  if (isNew) replaceFile(keyFile(home), `${newKey()}\n`);
  return { localKey: readLocalKey(home), discardIfNew: () => isNew && rmSync(keyFile(home), { force: true }) };
}

/** A crash leaves the old content or the new, never a part. */
export function replaceFile(file: string, content: string): void {
  writeFileSync(`${file}.new`, content, { mode: 0o600, flush: true });
  renameSync(`${file}.new`, file);
}
