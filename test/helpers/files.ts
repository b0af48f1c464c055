import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readInstallation } from '../../src/formats/read.js';
import { newFolder } from './file-folders.js';

/** A new folder with these files. Anything but text and bytes is written as JSON. */
export function folderOf(files) {
  const folder = newFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content, null, 2));
  }
  return folder;
}

/** Reads the first of these files, or `paths`. Places in the result are relative to the folder. */
export async function read(files, { paths = Object.keys(files).slice(0, 1), ...options } = {}) {
  const folder = folderOf(files);
  const short = (text) => text?.replaceAll(`${folder}/`, '');
  const inFolder = paths.map((path) => (path === '-' ? path : join(folder, path)));
  try {
    const source = await readInstallation(inFolder, { defaultName: 'test', ...options });
    const [locate, warnings] = [(...at) => short(source.locate(at)), source.warnings.map(short)];
    return { folder, source, installation: source.installation, locate, warnings, problems: [] };
  } catch (error) {
    if (error.name !== 'InvalidInputError') throw error;
    return { folder, problems: short(error.message).split('\n') };
  }
}
