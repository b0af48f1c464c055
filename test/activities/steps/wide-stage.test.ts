import { setImmediate as tick } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { runInSlices } from '../../../src/activities/steps/wide-stage.js';

const NODES = Array.from({ length: 2000 }, (_, node) => node);

/** Parts that note what they do. `onStep` is called inside each step. */
function recorder(onStep = (_node) => {}) {
  const seen = { done: [], begun: 0, open: 0, mostSteps: 0, mostAhead: 0 };
  async function runPart(nodes, slots, beginNext) {
    seen.open++;
    seen.begun += nodes.length;
    seen.mostAhead = Math.max(seen.mostAhead, seen.begun - seen.done.length);
    try {
      await tick();
      await slots.map(nodes, async (node) => {
        seen.mostSteps = Math.max(seen.mostSteps, slots.activeCount);
        await tick();
        seen.done.push(node);
        beginNext();
      });
      for (const node of nodes) onStep(node);
    } finally {
      seen.open--;
    }
  }
  return { seen, runPart };
}

test('runs each step once, at the full width and no wider, and begins parts only a little ahead', async () => {
  const { seen, runPart } = recorder();
  await runInSlices(NODES, 32, new AbortController().signal, runPart);
  expect(seen.done).toEqual(NODES);
  expect(seen.mostSteps).toBe(32);
  expect(seen.mostAhead).toBeGreaterThan(250);
  expect(seen.mostAhead).toBeLessThanOrEqual(2 * 250 + 32);
});

test('goes on after a part that had no step to start', async () => {
  const begun = [];
  await runInSlices(NODES, 32, new AbortController().signal, async (nodes) => void begun.push(...nodes));
  expect(begun).toEqual(NODES);
});

test("throws a part's error only once the other parts have ended", async () => {
  const { seen, runPart } = recorder((node) => expect(node).not.toBe(0));
  await expect(runInSlices(NODES, 32, new AbortController().signal, runPart)).rejects.toThrow('not to be');
  expect(seen.open).toBe(0);
  expect(seen.begun).toBeLessThan(NODES.length / 2);
});

test('begins no further part after a stop', async () => {
  const stop = new AbortController();
  const { seen, runPart } = recorder(() => stop.abort());
  await runInSlices(NODES, 32, stop.signal, runPart);
  expect(seen.open).toBe(0);
  expect(seen.begun).toBeLessThan(NODES.length / 2);
});
