import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Scheduler } from '../../../src/model/plan/scheduler.js';
import { cutReport } from '../../../src/model/run/cut-report.js';
import { emptyReport } from '../../../src/model/run/report.js';
import { signalFault } from '../../../src/model/run/signals.js';
import { leadsTo } from '../../helpers/planner-oracle.js';

const SIZE = 9;
const node = fc.record({
  kind: fc.constantFrom('quick', 'quick', 'slow', 'abandon', 'held', 'pass'),
  next: fc.subarray([...Array(SIZE).keys()], { maxLength: 3 }),
  outcome: fc.constantFrom('deleted', 'deleted', 'deleted', 'stuck', 'held'),
  holding: fc.boolean(),
});

it('starts a step only after all that reach it, and every step that nothing stuck or held keeps back', () => {
  const graphs = fc.array(node, { minLength: SIZE, maxLength: SIZE });
  const property = fc.property(graphs, fc.boolean(), fc.infiniteStream(fc.nat()), (drawn, inWaves, choices) => {
    const nodes = drawn.map(({ kind, next, holding }, index) => {
      const later = next.filter((other) => other > index);
      return { name: `${index}`, kind, next: later, holds: holding && kind !== 'pass' ? later : [] };
    });
    const edgesBy = (field) => nodes.flatMap((from, index) => from[field].map((to) => [index, to]));
    const [edges, holding] = [edgesBy('next'), edgesBy('holds')];
    const steps = [...nodes.keys()].filter((index) => !['held', 'pass'].includes(nodes[index].kind));
    const level = (index) =>
      Math.max(
        0,
        ...edges.filter(([, to]) => to === index).map(([from]) => level(from) + (nodes[from].kind === 'pass' ? 0 : 1)),
      );

    let scheduler = new Scheduler(nodes, inWaves);
    const ended = new Map();
    const that = (outcome) => [...ended].filter(([, result]) => result === outcome).map(([index]) => index);
    const isHeld = (index) => that('held').some((root) => leadsTo(holding, root, index));
    const isBlocked = (index) => that('stuck').some((root) => leadsTo(edges, root, index));
    const running = [];
    for (;;) {
      for (const index of scheduler.take().filter((free) => !running.includes(free))) {
        expect(ended.has(index) || isHeld(index) || isBlocked(index)).toBe(false);
        const open = steps.filter((other) => !ended.has(other) && !isHeld(other) && !isBlocked(other));
        expect(open.filter((other) => leadsTo(edges, other, index))).toEqual([]);
        if (inWaves) expect(open.filter((other) => level(other) < level(index))).toEqual([]);
        running.push(index);
      }
      if (running.length === 0) break;
      const [index] = running.splice(choices.next().value % running.length, 1);
      ended.set(index, drawn[index].outcome);
      scheduler.record({ node: index, outcome: drawn[index].outcome });
      // A run that continues as new, or gets a signal, builds its scheduler again from the results.
      if (choices.next().value % 4 === 0) scheduler = new Scheduler(nodes, inWaves, scheduler.results.values());
    }
    expect(steps.filter((index) => !ended.has(index) && !isHeld(index) && !isBlocked(index))).toEqual([]);
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});

it('cuts a report to fit a payload, and counts what it cut', () => {
  const names = Array.from({ length: 20_000 }, (_, index) => `${'名'.repeat(60)}${index}`);
  const stuck = names.map((item) => ({ item, reason: item, blocks: names.slice(0, 80) }));
  const report = { ...emptyReport('shop', 'id', 'apply'), create: names, waves: [names, names], stuck, deleted: ['a'] };
  const cut = cutReport(report);
  expect(Buffer.byteLength(JSON.stringify(cut))).toBeLessThan(512 * 1024);
  expect(cut.counts).toEqual({ create: 20_000, waves: 40_000, stuck: 20_000, blocks: 80 });
  expect(cut.deleted).toEqual(['a']);
  expect(cutReport(cut).counts).toEqual(cut.counts);
});

it.each([
  ['resume', { items: ['a'], reason: 'mended' }, undefined],
  ['resume', { item: 'a' }, 'has no field "item"'],
  ['resume', { items: 'a' }, 'wrong type'],
  ['resume', ['a'], 'expected a JSON object'],
  ['skip', {}, 'skip needs "items"'],
  ['skip', { items: ['a'], finalizer: 'x' }, 'has no field "finalizer"'],
])('%s with %j', (name, payload, fault) => {
  expect(signalFault(name, payload)).toEqual(fault && expect.stringContaining(fault));
});
