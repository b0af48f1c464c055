import { describe, expect, test } from 'vitest';
import { compareContents, followContents, settleContents, withDropped } from '../../../src/model/plan/contents.js';
import { deletionCounts } from '../../../src/model/plan/guard.js';
import { plan } from '../../../src/model/plan/planner.js';

const record = (key, fields = {}) => ({ key, name: key, type: 'thing', edges: [], state: 'ready', ...fields });
const release = (key, covers, fields = {}) => record(key, { covers: [...covers], ...fields });

describe('comparing what releases contain', () => {
  // `after` maps each declared key to its future contents, or to undefined if it has none or they are unknown.
  test.for([
    ['a drops y', [release('a', 'xy')], { a: 'x' }, { a: ['y'] }, []],
    ['the contents of a are unknown', [release('a', 'xy')], { a: undefined }, {}, []],
    ['an earlier apply of a dropped y', [release('a', 'x', { dropped: ['y'] })], { a: undefined }, { a: ['y'] }, []],
    ['a is an orphan, and x goes with it', [release('a', 'x', { dropped: ['y'] })], {}, { a: ['y'] }, []],
    ['y has a record already', [release('a', 'xy'), record('y')], { a: 'x' }, {}, []],
    ['y moves from a to b', [release('a', 'xy')], { a: 'x', b: 'y' }, {}, ['y: a > b']],
    [
      'y moves out of a release with unknown contents',
      [release('a', 'xy')],
      { a: undefined, b: 'y' },
      {},
      ['y: a > b'],
    ],
    ['y moves out of an orphan', [release('a', 'xy')], { b: 'y' }, {}, ['y: a > b']],
    ['y moves into manifests', [release('a', 'xy')], { a: 'x', y: undefined }, {}, ['y: a > y']],
    ['y moves into a release', [record('y')], { a: 'y' }, {}, ['y: y > a']],
    ['y is in both, and stays in both', [release('a', 'y'), record('y')], { a: 'y', y: undefined }, {}, []],
  ])('%s', ([, records, after, dropped, moves]) => {
    const known = Object.entries(after).flatMap(([key, inside]) => (inside ? [[key, [...inside]]] : []));
    const diff = compareContents(
      records,
      Object.keys(after).map((key) => record(key)),
      new Map(known),
    );
    expect(Object.fromEntries(diff.dropped)).toEqual(dropped);
    expect(diff.moves.map(({ key, from, to }) => `${key}: ${from} > ${to}`)).toEqual(moves);
  });

  test('a release that is being adopted drops what its manifest has', () => {
    const diff = compareContents([], [record('a')], new Map([['a', ['x']]]), new Map([['a', ['y']]]));
    expect([...diff.dropped]).toEqual([['a', ['y']]]);
  });
});

test('a dropped key stays on the list until a plan has looked for its object', () => {
  const records = [release('a', '', { dropped: ['x', 'y', 'z'] })];
  expect(withDropped(records, [record('x')], ['x', 'y'])).toMatchObject([{ dropped: ['z'] }, { key: 'x' }]);
});

test('an edge follows its object out of a release, into one, and between two', () => {
  const edges = [{ to: 'a', inner: 'out' }, { to: 'in' }, { to: 'a', inner: 'between' }, { to: 'a', inner: 'stays' }];
  const records = [record('user', { edges }), release('a', ['stays']), release('b', ['in', 'between']), record('out')];
  expect(followContents(records)[0].edges.map(({ to }) => to)).toEqual(['out', 'b', 'b', 'a']);
});

describe('after the applies', () => {
  test.for([
    ['an object has gone into its release', [release('a', 'x'), record('x')], [], ['x'], ['x'], false],
    ['the release did not take it', [release('a', ''), record('x')], [], ['x'], [], true],
    ['a release has kept what it was to drop', [release('a', 'x'), record('x')], ['x'], [], [], true],
    ['a release has dropped what it was to keep', [release('a', '', { dropped: ['x'] })], [], [], [], true],
    ['what it dropped has moved', [release('a', '', { dropped: ['x'] }), release('b', 'x')], [], [], [], false],
  ])('%s', ([, records, orphans, expected, absorbed, needsReplan]) => {
    const settled = settleContents(records, new Set(orphans), expected);
    expect([settled.absorbed.map(({ key }) => key), settled.needsReplan]).toEqual([absorbed, needsReplan]);
  });

  test('an orphan no longer contains what has moved out of it', () => {
    const { put } = settleContents([release('a', 'xyz'), release('b', 'x'), record('y')], new Set(['a']), []);
    expect(put).toMatchObject([{ key: 'a', covers: ['z'] }]);
  });
});

describe('planning with releases', () => {
  const planned = (input) => plan({ generation: 2, oldOrders: [], isQuick: () => true, ...input });
  const wavesOf = ({ deletions }) => deletions.waves.map((wave) => wave.map((node) => deletions.keys[node]));

  test('x -> y -> z, with y still in the release: x goes before z, also after a run that failed', () => {
    const dropped = { records: [record('x'), record('z')], examined: ['x', 'z'] };
    const hints = [
      { from: 'x', to: 'y', why: '' },
      { from: 'y', to: 'z', why: '' },
    ];
    const first = planned({ recorded: [release('a', 'xyz')], declared: [record('a')], dropped, hints });
    expect(wavesOf(first)).toEqual([['x'], ['z']]);
    const recorded = [release('a', 'y'), ...first.records];
    expect(wavesOf(planned({ generation: 3, recorded, declared: [record('a')], oldOrders: first.oldOrders }))).toEqual([
      ['x'],
      ['z'],
    ]);
  });

  test('two releases that each need an object of the other are applied side by side', () => {
    const needing = (key, to) => record(key, { edges: [{ to, inner: `in ${to}`, inferred: 'reference' }] });
    const { applies } = planned({ recorded: [], declared: [needing('a', 'b'), needing('b', 'a')] });
    expect([applies.cycles, applies.nodes.map(({ next }) => next)]).toEqual([[], [[], []]]);
  });

  test('the guard counts a release as its objects where it drops some, and as one item besides', () => {
    const [dropped, orphan] = [record('x', { droppedBy: 'a' }), release('b', 'uvw')];
    expect(deletionCounts([dropped, orphan], [release('a', 'xyz'), orphan, dropped])).toEqual([
      { deletions: 2, of: 4 },
      { deletions: 1, of: 2 },
    ]);
  });
});
