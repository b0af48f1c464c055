import { copyFileSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../helpers/processes.js';

const SEED = process.env.FUZZ_SEED ?? '1';
const RUNS = Number(process.env.FUZZ_RUNS ?? 200);
const HEAP_MIB = 512;
const timeout = 240_000 + RUNS * 300;

test.for(['placeholders', 'annotations', 'installations'])(
  `any %s end in a plan or a refusal, within ${HEAP_MIB} MiB`,
  { timeout: timeout + 10_000 },
  async (kind, context) => {
    const folder = temporaryFolder(context);
    const args = [`--max-old-space-size=${HEAP_MIB}`, join(import.meta.dirname, '../helpers/fuzz.js')];
    const { failed, stdout, stderr } = await execa('node', [...args, kind, SEED, `${RUNS}`, folder], {
      timeout,
      reject: false,
    });
    const [input = ''] = readdirSync(folder);
    const kept = join(tmpdir(), `coppice-fuzz-${kind}-${input}`);
    if (failed && input) copyFileSync(join(folder, input), kept);
    expect(failed, `${stderr.slice(0, 3000)}\nThe input is in ${kept}`).toBe(false);
    // Input that is always refused at once would test little.
    const { planned, refused } = JSON.parse(stdout);
    expect(planned + refused).toBe(RUNS);
    expect(Math.min(planned, refused)).toBeGreaterThan(RUNS / 20);
  },
);
