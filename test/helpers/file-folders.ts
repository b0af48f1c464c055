import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

const folders = [];

/** A folder that lasts until the test file has finished. */
export function newFolder() {
  folders.push(realpathSync(mkdtempSync(join(tmpdir(), 'coppice-files-'))));
  return folders.at(-1);
}

/** For a setup file, which runs for each test file even where those share their modules. */
export const removeFoldersAfterAll = () =>
  afterAll(() => {
    for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true });
  });
