import { closeSync, openSync, readSync } from 'node:fs';

const HEAD_BYTES = 4096;
// A little-endian ELF file for 64 bits.
const MAGIC = Buffer.from([0x7f, 0x45, 0x4c, 0x46, 2, 1]);
const PT_INTERP = 3;

/**
 * The command that starts `program` through Linux's dynamic loader, or `program` alone if it has not the same loader as
 * Node.js. Temporal's server hashes its own executable when it starts, only to name its build. For the 600 MB of
 * conda-forge's, that takes a second of CPU. Started this way, it hashes the loader.
 */
export function throughLoader(program: string): [string, ...string[]] {
  const loader = loaderOf(program);
  return loader && loader === loaderOf(process.execPath) ? [loader, program] : [program];
}

function loaderOf(program: string): string | undefined {
  try {
    const head = Buffer.alloc(HEAD_BYTES);
    const file = openSync(program, 'r');
    try {
      readSync(file, head);
    } finally {
      closeSync(file);
    }
    if (!head.subarray(0, MAGIC.length).equals(MAGIC)) return undefined;
    const numberAt = (offset: number): number => Number(head.readBigUInt64LE(offset));
    const [table, entryBytes, entries] = [numberAt(32), head.readUInt16LE(54), head.readUInt16LE(56)];
    const entry = Array.from({ length: entries }, (_, index) => table + index * entryBytes).find(
      (offset) => head.readUInt32LE(offset) === PT_INTERP,
    );
    // The path ends in a zero byte.
    return entry
      ? head.toString('utf8', numberAt(entry + 8), numberAt(entry + 8) + numberAt(entry + 32) - 1)
      : undefined;
  } catch {
    // The file cannot be read, or has its table further on.
    return undefined;
  }
}
