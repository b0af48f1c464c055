import { expect, test } from 'vitest';
import { Scheduler } from '../../src/model/plan/index.js';
import { CURRENT_SIZES, DEFAULT_SIZES } from '../../src/model/run/index.js';
import { JobQueue } from '../../src/workflows/jobs.js';

/** The number of steps in each stage of the first job, for `depth` levels of `width` quick steps. */
function firstJob(depth, width, sizes) {
  const nodes = Array.from({ length: depth * width }, (_, node) => ({
    name: `n${node}`,
    kind: 'quick',
    next: node + width < depth * width ? [node + width] : [],
  }));
  const scheduler = new Scheduler(nodes, true);
  const queue = new JobQueue(scheduler, 32, true, sizes);
  for (const node of scheduler.take()) queue.add(node);
  return queue.next([])[0].stages.map((stage) => stage.length);
}

test.for([
  ['levels share a job, up to 5,000 steps', 10, 1000, Array(5).fill(1000)],
  ['a job has at most 1,000 levels', 3000, 1, Array(1000).fill(1)],
  ['a level of over 1,000 steps is cut', 2, 1001, [1000]],
])('%s', ([, depth, width, stages]) => {
  expect(firstJob(depth, width, CURRENT_SIZES)).toEqual(stages);
});

test('a run of release 0.1 keeps its jobs of 1,000 steps', () => {
  expect(firstJob(10, 400, DEFAULT_SIZES)).toEqual([400, 400]);
  expect(firstJob(3000, 1, DEFAULT_SIZES)).toEqual(Array(1000).fill(1));
});
