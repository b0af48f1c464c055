import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { guardReason } from '../../../src/model/plan/guard.js';
import { plan } from '../../../src/model/plan/planner.js';
import { Scheduler } from '../../../src/model/plan/scheduler.js';
import { Oracle } from '../../helpers/planner-oracle.js';

const itemOf = ({ name, needs, protect }) => ({
  key: name,
  name,
  type: 'thing',
  spec: 'same',
  edges: needs.map((to) => (typeof to === 'string' ? { to } : to)),
  onOrphan: protect ? 'protect' : undefined,
});

/** 'a>b,c b c!': a depends on b and c, and c is protected. '?b' is a guess, and '#g' a group. */
const graph = (text) =>
  text
    .split(' ')
    .filter(Boolean)
    .map((entry) => {
      const [label, targets] = entry.split('>');
      const needs = (targets?.split(',') ?? []).map((to) =>
        to[0] === '?' ? { to: to.slice(1), inferred: 'guess' } : to,
      );
      const item = itemOf({ name: label.replace('!', ''), needs, protect: label.endsWith('!') });
      return label[0] === '#' ? { ...item, type: 'group' } : item;
    });

const update = (before, declared, more = {}) =>
  plan({
    generation: 2,
    recorded: before.map((item) => ({ ...item, state: 'ready' })),
    oldOrders: [],
    declared,
    isQuick: () => true,
    ...more,
  });
const wavesOf = ({ deletions }) => deletions.waves.map((wave) => wave.map((node) => deletions.nodes[node].name).sort());

describe('waves', () => {
  it.each([
    ['a>b b>c c', 'b', 'a | c', ''],
    ['a>b b>c c', '', 'a | b | c', ''],
    ['a>b,d b>c c>d d', '', 'a | b | c | d', ''],
    ['a>s s>t t>c c x', 's>t t', 'a x | c', ''],
    ['s>a,b a b', 's', 'a b', ''],
    ['a>b b', 'a>b', '', 'b'],
    ['p!>q q>s s>r r x', 's', 'x | r', 'p q'],
    ['p!>?op op', '', 'op', 'p'],
    ['cr>?op op', 'cr>?op', 'op', ''],
    ['a>#g b>#g #g>c,d c d', '', 'a b | c d', ''],
    ['a>#g #g>c c', 'a>#g', '', 'c'],
    ['a>b b>?a', '', 'a | b', ''],
  ])('%s to {%s} deletes [%s] and holds {%s}', (before, after, waves, held) => {
    const planned = update(graph(before), graph(after));
    expect(
      wavesOf(planned)
        .map((wave) => wave.join(' '))
        .join(' | '),
    ).toBe(waves);
    expect(planned.held.map(({ item }) => item).join(' ')).toBe(held);
    expect(planned.notes).toEqual([]);
  });

  it('says why an orphan waits, naming the first survivors and no group', () => {
    const { deletions } = update(graph('a>s s>#g #g>t t>u u>v v>c c'), graph('s t u v'));
    expect(deletions.waits).toEqual([{ item: 'c', for: 'a', through: ['s', 't', 'u'] }]);
  });

  it('lets what is live now outweigh a guess, but not a declared edge', () => {
    const hints = [{ from: 'b', to: 'a', why: 'a webhook' }];
    expect(wavesOf(update(graph('a>?b b'), [], { hints }))).toEqual([['b'], ['a']]);
    expect(wavesOf(update(graph('a>b b'), [], { hints }))).toEqual([['a'], ['b']]);
  });

  it('finds a cycle of declared edges as its path, and none through a guess', () => {
    expect(update([], graph('x a>b b>c c>a')).applies.cycles).toEqual([[1, 2, 3]]);
    expect(update([], graph('a>a')).applies.cycles).toEqual([[0]]);
    expect(update([], graph('a>b b>?c c>a')).applies.cycles).toEqual([]);
  });

  it('plans a chain that is deeper than any stack', () => {
    const chain = Array.from({ length: 30_000 }, (_, index) => itemOf({ name: `n${index}`, needs: [`n${index + 1}`] }));
    expect(update(chain, []).deletions.waves).toHaveLength(30_000);
  });
});

describe('the guard', () => {
  it.each([
    [5, 9, {}, true],
    [5, 10, {}, false],
    [4, 4, {}, false],
    [100, 100, { destroy: true }, false],
    [100, 100, { allowMassDeletion: true }, false],
    [3, 100, { maxDeletions: 2 }, true],
    [3, 3, { maxDeletions: 2, destroy: true, allowMassDeletion: true }, true],
    [2, 100, { maxDeletions: 2 }, false],
  ])('%i of %i with %j asks: %s', (deletions, size, options, asks) => {
    const inventory = Array.from({ length: size }, (_, key) => ({ key: `${key}`, name: `${key}`, edges: [] }));
    const deleting = inventory.slice(0, deletions);
    expect(guardReason({ deleting, inventory, options }) !== undefined).toBe(asks);
  });
});

describe('against the oracle', () => {
  const NAMES = [...'abcdefg'];
  const some = (share) =>
    fc.array(
      fc.integer({ min: 0, max: 99 }).map((n) => n < share),
      { minLength: 49, maxLength: 49 },
    );
  const run = fc.record({
    // Each update has an order of its own, or keeps the alphabet's; so edges get reversed.
    order: fc.oneof(fc.constant(NAMES), fc.shuffledSubarray(NAMES, { minLength: NAMES.length })),
    declares: some(70),
    edges: some(35),
    protects: some(8),
    holdsOrphans: fc.boolean(),
    readyApplies: fc.option(fc.nat(6), { freq: 2 }),
    stuck: some(35),
  });

  it('agrees over random sequences of updates, with failed runs and reversed edges', () => {
    const seen = { exact: 0, contradictory: 0, fromOldOrder: 0 };
    const property = fc.property(fc.array(run, { minLength: 3, maxLength: 8 }), (runs) => {
      const oracle = new Oracle();
      const records = new Map();
      let oldOrders = [];
      runs.forEach(({ order, declares, edges, protects, holdsOrphans, readyApplies, stuck }, index) => {
        const generation = index + 1;
        const isDeclared = (name) => declares[NAMES.indexOf(name)];
        const isKnown = (name) => isDeclared(name) || (holdsOrphans && records.has(name));
        const declared = order.flatMap((name, place) => {
          const needs = order.filter((to, other) => other > place && edges[place * 7 + other] && isKnown(to));
          return isDeclared(name) ? { name, needs, protect: protects[place] } : [];
        });
        const input = {
          generation,
          recorded: [...records.values()],
          declared: declared.map(itemOf),
          isQuick: () => true,
        };
        const planned = plan({ ...input, oldOrders });
        const expected = oracle.expect(declared);

        const waves = wavesOf(planned);
        expect(planned.applies.cycles).toEqual([]);
        expect(planned.held.map(({ item }) => item).sort()).toEqual(expected.held.sort());
        expect(waves.flat().sort()).toEqual(expected.due.sort());
        if (expected.waves) expect(waves).toEqual(expected.waves);
        const { nodes } = planned.deletions;
        const scheduler = new Scheduler(nodes, false);
        for (const [first, second] of expected.pairs) {
          const behind = scheduler.stepsBehind(nodes.findIndex(({ name }) => name === first));
          expect(behind.map((node) => nodes[node].name)).toContain(second);
        }
        seen[expected.waves ? 'exact' : 'contradictory']++;
        if (`${wavesOf(plan({ ...input, oldOrders: [] })).join('|')}` !== waves.join('|')) seen.fromOldOrder++;

        oracle.commit(declared, expected.due, generation);
        for (const record of planned.records) records.set(record.key, record);
        ({ oldOrders } = planned);
        for (const item of declared.toReversed().slice(0, readyApplies ?? undefined)) {
          oracle.ready(item, generation);
          records.set(item.name, { ...itemOf(item), state: 'ready' });
        }
        if (readyApplies !== null) return;
        for (let free = scheduler.take(); free.length > 0; free = scheduler.take()) {
          for (const node of free) {
            const { name } = nodes[node];
            const isStuck = stuck[NAMES.indexOf(name)];
            scheduler.record({ node, outcome: isStuck ? 'stuck' : 'deleted' });
            if (isStuck) continue;
            oracle.gone(name);
            records.delete(name);
          }
        }
      });
    });
    fc.assert(property, { seed: 20261225, numRuns: Number(process.env.PROPERTY_RUNS ?? 300) });
    // The sequences must really reach the hard cases.
    for (const count of Object.values(seen)) expect(count).toBeGreaterThan(10);
  });
});
