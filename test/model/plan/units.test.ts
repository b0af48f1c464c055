import { describe, expect, test } from 'vitest';
import { asWholeUnits, baseKeyOf, components } from '../../../src/model/core/index.js';
import { deletionCounts, plan, Scheduler, shownNames } from '../../../src/model/plan/index.js';
import { emptyReport, withOutcomes } from '../../../src/model/run/index.js';
import { createDice } from '../../helpers/chaos/dice.js';

const thing = (key, needs = [], fields = {}) => ({
  key,
  name: key,
  type: 't',
  spec: '1',
  edges: needs.map((to) => ({ to, inferred: 'reference' })),
  ...fields,
});

/** `unit('a', { x: ['b/y'] })`: the release a has the member a/x, which refers to b/y. */
function unit(head, members) {
  const base = baseKeyOf(head);
  const own = Object.entries(members).map(([name, needs]) => thing(`${head}/${name}`, needs, { memberOf: head }));
  for (const { edges } of own) edges.push({ to: base, optional: true });
  const edges = [...own.map(({ key }) => key), base].map((to) => ({ to, optional: true }));
  return [thing(head, [], { edges }), ...own, thing(base, [], { name: head, memberOf: head, role: 'base' })];
}

const recorded = (things) => things.map((each) => ({ ...each, state: 'ready' }));
const planned = (before, declared = [], more = {}) =>
  plan({ generation: 2, recorded: recorded(before), oldOrders: [], declared, isQuick: () => true, ...more });
const wavesOf = ({ deletions: { nodes, waves } }) => waves.map((wave) => shownNames(nodes, wave).sort());

/** Runs the steps one by one. `outcomes` has those that do not succeed, by key. */
function run(nodes, keys, inWaves, outcomes = {}) {
  const scheduler = new Scheduler(nodes, inWaves);
  const order = [];
  for (let free = scheduler.take(); free.length > 0; free.push(...scheduler.take())) {
    const node = free.pop();
    order.push(keys[node]);
    scheduler.record({ node, outcome: outcomes[keys[node]] ?? 'deleted', reason: 'why' });
  }
  return { order, report: withOutcomes(emptyReport('i', '', 'apply'), 'delete', scheduler) };
}

describe('deleting units', () => {
  test.for([
    [
      'a unit is one entry, however deep',
      [...unit('a', { x: ['a/y'], y: ['a/z'], z: [] }), thing('p', ['q']), thing('q')],
      [['a', 'p'], ['q']],
    ],
    [
      'an edge between members orders their units',
      [...unit('a', { x: ['b/y'] }), ...unit('b', { y: [] })],
      [['a'], ['b']],
    ],
    [
      'units that need each other share a wave',
      [...unit('a', { x: ['b/y'], y: [] }), ...unit('b', { x: ['a/y'], y: ['p'] }), thing('p')],
      [['a', 'b'], ['p']],
    ],
    ['so does what lies between two members', [...unit('a', { x: ['p'], y: [] }), thing('p', ['a/y'])], [['a', 'p']]],
  ])('%s', ([, before, waves]) => {
    expect(wavesOf(planned(before))).toEqual(waves);
  });

  test('a member that is still needed holds its whole unit, unless the unit had dropped it', () => {
    const user = thing('p', ['a/x']);
    expect(planned(unit('a', { x: [], y: [] }), [user]).held).toEqual([
      { item: 'a', reason: 'x: p still depends on it' },
    ]);
    const result = planned([...unit('a', { y: [] }), unit('a', { x: [] })[1]], [user]);
    expect([result.held, wavesOf(result)]).toEqual([[{ item: 'a/x', reason: 'p still depends on it' }], [['a']]]);
  });

  test('a stuck member blocks only what it needs, and its unit is not reported as deleted', () => {
    const { nodes, keys } = planned([
      ...unit('a', { x: ['a/y', 'b/z'], y: [], free: [] }),
      ...unit('b', { z: [] }),
    ]).deletions;
    const { order, report } = run(nodes, keys, true, { 'a/x': 'stuck' });
    expect(order.sort()).toEqual(['a', 'a/free', 'a/x']);
    expect(report).toMatchObject({ deleted: [], stuck: [{ item: 'a/x', blocks: ['b'] }] });
  });

  test('a member that is held at its turn keeps the base, and the unit is reported as held', () => {
    const { nodes, keys } = planned(unit('a', { x: [], y: [] })).deletions;
    const { order, report } = run(nodes, keys, true, { 'a/x': 'held' });
    expect([order.sort(), report.held, report.deleted]).toEqual([
      ['a', 'a/x', 'a/y'],
      [{ item: 'a', reason: 'x: why' }],
      [],
    ]);
  });

  test('the guard counts a unit as one item, and opens it up where it drops members', () => {
    const [a, b] = [recorded(unit('a', { x: [], y: [], z: [] })), recorded(unit('b', { x: [] }))];
    expect(deletionCounts(a, [...a, ...b])).toEqual([
      { deletions: 1, of: 2 },
      { deletions: 1, of: 2 },
    ]);
    expect(deletionCounts(a.slice(1, 3), [...a, ...b])).toEqual([
      { deletions: 2, of: 4 },
      { deletions: 0, of: 2 },
    ]);
  });
});

test('a view of the inventory has one record for a unit, with the edges of its members', () => {
  const records = recorded([...unit('a', { x: ['b/y'] }), ...unit('b', { y: [] })]);
  records[1].state = 'applying';
  expect(asWholeUnits(records)).toMatchObject([
    { key: 'a', state: 'applying', edges: [{ to: 'b' }] },
    { key: 'b', state: 'ready', edges: [] },
  ]);
});

test('in random graphs, steps keep every edge, and units that do not need each other never interleave', () => {
  for (let seed = 0; seed < 300; seed++) {
    const dice = createDice(seed);
    const heads = ['a', 'b', 'c'];
    const objects = Array.from({ length: 9 }, (_, index) => `${dice.pick([...heads, 'plain'])}/${index}`);
    const needs = new Map(objects.map((key, index) => [key, objects.slice(index + 1).filter(() => dice.chance(0.2))]));
    const ownerOf = (key) => key.split('/')[0];
    const membersOf = (head) => objects.filter((key) => ownerOf(key) === head);
    const things = [
      ...heads.flatMap((head) =>
        unit(head, Object.fromEntries(membersOf(head).map((key) => [key.slice(2), needs.get(key)]))),
      ),
      ...membersOf('plain').map((key) => thing(key, needs.get(key))),
    ];
    const entries = [...heads, ...membersOf('plain')];
    const entryOf = (key) => entries.indexOf(ownerOf(key) === 'plain' ? key : ownerOf(key));
    const block = components(
      entries.map((_, entry) =>
        objects.filter((key) => entryOf(key) === entry).flatMap((key) => needs.get(key).map(entryOf)),
      ),
    );
    const { applies } = planned([], things);
    const applied = run(
      applies.nodes,
      applies.items.map((place) => things[place].key),
      false,
    ).order.reverse();
    const { nodes, keys, waves } = planned(things).deletions;
    const deleted = [true, false].map((inWaves) => run(nodes, keys, inWaves).order);
    for (const order of [applied, ...deleted]) {
      expect(order.toSorted(), `seed ${seed}`).toEqual(things.map(({ key }) => key).sort());
      const isBefore = (first, second) =>
        expect(order.indexOf(first), `seed ${seed}`).toBeLessThan(order.indexOf(second));
      for (const { key, edges } of things) for (const { to } of edges) isBefore(key, to);
      for (const [key, targets] of needs) {
        for (const to of targets.filter(
          (to) => ownerOf(to) !== 'plain' && block[entryOf(to)] !== block[entryOf(key)],
        )) {
          isBefore(order !== deleted[1] && ownerOf(key) !== 'plain' ? baseKeyOf(ownerOf(key)) : key, ownerOf(to));
        }
      }
    }
    const waveNumbers = deleted[0].map((key) => waves.findIndex((wave) => wave.includes(keys.indexOf(key))));
    expect(waveNumbers, `seed ${seed}`).toEqual(waveNumbers.toSorted());
    for (const stage of new Scheduler(nodes, true).levelsAhead(() => true)) {
      expect(
        stage.filter((node) => nodes[node].next.some((next) => stage.includes(next))),
        `seed ${seed}`,
      ).toEqual([]);
    }
  }
});
