// Node.js 20 compiles a script anew in every process. This keeps the compiled code in the user's cache folder.
import {
  closeSync,
  constants,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';
import { cacheFolder } from './environment.js';

const SUFFIX = '.v8-code';
const CHECKSUM_BYTES = 4;
const WORTHWHILE_GROWTH = 1.05;
const KEPT_FILES = 64;
const WRITABLE_BY_OTHERS = 0o022;

/** A script with the code that earlier processes compiled for it. The cache only saves time: no fault of it is an error. */
export class CachedScript {
  readonly script: Script;
  readonly #file: string;
  readonly #cachedBytes: number;

  /** `source` is ASCII. Each `use` has its own cache, since all the code in a cache is loaded, needed or not. */
  constructor(source: Buffer, filename: string, use: string) {
    // V8 refuses code of another version, but knows a source only by its length.
    const name = [use, crc32(source).toString(16), process.version, process.arch].join('-');
    this.#file = join(cacheFolder(), 'code', name + SUFFIX);
    const cachedData = readCode(this.#file);
    this.script = new Script(source.toString('latin1'), { filename, cachedData });
    this.#cachedBytes = cachedData && !this.script.cachedDataRejected ? cachedData.length : 0;
  }

  get wasCached(): boolean {
    return this.#cachedBytes > 0;
  }

  /** Saves the functions that have been compiled so far, if they are more than the cache had. */
  save(): void {
    const folder = dirname(this.#file);
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      const code = this.script.createCachedData();
      if (code.length < this.#cachedBytes * WORTHWHILE_GROWTH) return;
      const checksum = Buffer.alloc(CHECKSUM_BYTES);
      checksum.writeUInt32BE(crc32(code));
      const unfinished = `${this.#file}.${process.pid}${SUFFIX}`;
      writeFileSync(unfinished, Buffer.concat([checksum, code]), { mode: 0o600, flag: 'wx' });
      renameSync(unfinished, this.#file);
      removeOldest(folder);
    } catch {}
  }
}

/** V8 runs cached code unchecked, so a file counts only if it is whole and no other user can have written it. */
function readCode(file: string): Buffer | undefined {
  let opened: number | undefined;
  try {
    opened = openSync(file, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const { uid, mode } = fstatSync(opened);
    if (uid !== process.getuid?.() || mode & WRITABLE_BY_OTHERS) return undefined;
    const content = readFileSync(opened);
    const code = content.subarray(CHECKSUM_BYTES);
    return content.readUInt32BE() === crc32(code) ? code : undefined;
  } catch {
    return undefined;
  } finally {
    if (opened !== undefined) closeSync(opened);
  }
}

function removeOldest(folder: string): void {
  const files = readdirSync(folder)
    .filter((name) => name.endsWith(SUFFIX))
    .map((name) => ({ name, at: statSync(join(folder, name)).mtimeMs }));
  for (const { name } of files.sort((a, b) => b.at - a.at).slice(KEPT_FILES)) rmSync(join(folder, name));
}
