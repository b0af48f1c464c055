import assert from 'node:assert/strict';
import { readFileSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createCli } from '../test/helpers/cli.js';
import { stacksOf } from '../test/helpers/runners.js';

export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);

export const range = (length) => Array.from({ length }, (_, index) => index);

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function seconds(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export const peakMebibytes = (pid) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

/** The median of each side. The sides take turns, so that a change in the machine's speed hits them alike. */
export async function sideBySide(sides, rounds = ROUNDS) {
  const times = sides.map(() => []);
  for (const round of range(rounds)) {
    for (const [index, side] of sides.entries()) times[index].push(await side(round));
  }
  return times.map(median);
}

/** `width` items in each of `depth` waves. Each depends on one item of the next. */
export const layers = (depth, width) =>
  range(depth).flatMap((wave) =>
    range(width).map((place) => ({
      name: `w${wave}-${place}`,
      wave,
      needs: wave + 1 < depth ? [`w${wave + 1}-${place}`] : [],
    })),
  );

/** `gone` lists names in the order in which they went, by a record that Coppice did not keep. */
export function assertGoneInOrder(items, gone) {
  const place = new Map(gone.map((name, index) => [name, index]));
  assert.equal(place.size, items.length, 'every item is gone');
  for (const { name, needs } of items) {
    for (const need of needs) assert.ok(place.get(name) < place.get(need), `${name} went before ${need}`);
  }
}

/** The built command line. `apply` times the whole process, and checks that the run succeeded. */
export function commandLine(env) {
  const cli = createCli(env);
  return {
    ...cli,
    async apply(file, ...flags) {
      let result;
      const time = await seconds(async () => {
        result = await cli.run(['apply', '-f', file, '--yes', '--allow-mass-deletion', ...flags]);
      });
      assert.equal(result.exitCode, 0, result.all);
      return time;
    },
  };
}

/** A command line whose every `apply` starts a stack. With a state Namespace, its home is new each time too, as in CI. */
export function coldCommandLine(env) {
  const cli = commandLine(env);
  const home = cli.environment.COPPICE_HOME;
  return {
    ...cli,
    async apply(...args) {
      const time = await cli.apply(...args);
      while (stacksOf(home).length > 0) await sleep(200);
      if (env.COPPICE_STATE_NAMESPACE) rmSync(home, { recursive: true });
      return time;
    },
  };
}

/** Runs `work` against a running `coppice dev`. */
export async function withStack(env, work) {
  const cli = commandLine(env);
  try {
    return await work({ ...cli, stack: await cli.dev() });
  } finally {
    await cli.close();
  }
}
