import { mkdirSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { PermanentError } from '../../model/core/index.js';
import { type FileBundle, fileBundleSchema } from '../../model/input/index.js';
import { scratchPrefix } from './life-sign.js';

/** Writes the files into a new folder that only this user can read, and removes it once `use` has settled. */
export async function withScratchFolder<T>(bundle: FileBundle, use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(scratchPrefix());
  try {
    for (const [path, file] of Object.entries(bundle)) writeInside(folder, path, file);
    return await use(folder);
  } finally {
    // A program may leave files that cannot be removed. That must not make its step fail.
    await rm(folder, { recursive: true, force: true }).catch(() => {});
  }
}

// A chart has hundreds of small files, and the thread pool would take longer than the writes.
function writeInside(folder: string, path: string, { base64, executable }: FileBundle[string]): void {
  if (!fileBundleSchema.keyType.safeParse(path).success) {
    throw new PermanentError(`the file ${JSON.stringify(path)} needs a relative path with forward slashes and no ".."`);
  }
  const target = join(folder, path);
  try {
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, base64, { encoding: 'base64', flag: 'wx', mode: executable ? 0o700 : 0o600 });
  } catch (error) {
    if (!['EEXIST', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
    throw new PermanentError(`the file ${JSON.stringify(path)} clashes with another file or folder of that name`);
  }
}
