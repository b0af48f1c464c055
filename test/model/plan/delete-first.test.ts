import { expect, test } from 'vitest';
import { plan, wavesOf } from '../../../src/model/plan/index.js';
import { createDice } from '../../helpers/chaos/dice.js';

/** `things('a>b b')`: a depends on b. `fields` adds to things by name. */
const things = (text, fields = {}) =>
  text.split(' ').map((entry) => {
    const [name, needs] = entry.split('>');
    return {
      key: name,
      name,
      type: 't',
      spec: '1',
      edges: needs?.split(',').map((to) => ({ to })) ?? [],
      ...fields[name],
    };
  });

function planned(before, declared, more = {}) {
  const recorded = before.map((thing) => ({ ...thing, state: 'ready' }));
  const { deletions, conflicts } = plan({
    generation: 2,
    recorded,
    oldOrders: [],
    declared,
    isQuick: () => true,
    ...more,
  });
  const names = (stage) =>
    wavesOf(deletions.nodes, stage).map((wave) => wave.map((node) => deletions.keys[node]).sort());
  return { first: names('first'), last: names('last'), conflicts };
}

const asking = (...deleteFirst) => ({ new: { deleteFirst } });

test.each([
  ['the named orphan goes first, and what it needs last', 'old>base base', 'new', ['old'], [['old']], [['base']]],
  [
    'so does an orphan that reaches it through a survivor',
    'top>mid mid>old old',
    'mid new',
    ['old'],
    [['top'], ['old']],
    [],
  ],
  ['an item stands for all its things', 'app/a app/b apple', 'new', ['app'], [['app/a', 'app/b']], [['apple']]],
  ['a name that is no orphan has no effect', 'old', 'new', ['gone'], [], [['old']]],
  ['nor has a thing that is not applied', 'old new', 'new', ['old'], [], [['old']]],
])('%s', (_, before, after, names, first, last) => {
  expect(planned(things(before), things(after, asking(...names)))).toEqual({ first, last, conflicts: [] });
});

test('a held orphan is a conflict', () => {
  const { first, conflicts } = planned(things('user>old old'), things('user>old new', asking('old')));
  expect([first, conflicts]).toEqual([[], [{ orphan: 'old', waiting: 'new' }]]);
});

test('a unit goes first as a whole, without the member that is still declared', () => {
  const members = { a: { memberOf: 'old' }, b: { memberOf: 'old' }, claim: { memberOf: 'old' } };
  const before = things('old>a,b,claim a b claim other', members);
  expect(planned(before, things('new claim', asking('a')))).toEqual({
    first: [['a', 'b', 'old']],
    last: [['other']],
    conflicts: [],
  });
});

test('only a rollback reverses an earlier delete-first', () => {
  const [now, earlier] = [things('new other', asking('old')), things('old')];
  expect(planned(now, earlier, { isRollback: true })).toMatchObject({ first: [['new']], last: [['other']] });
  expect(planned(now, earlier).first).toEqual([]);
});

test('in random graphs, the deletions before and after the applies together delete each orphan once, after all that depended on it', () => {
  for (let seed = 0; seed < 100; seed++) {
    const dice = createDice(seed);
    const names = Array.from({ length: 8 }, (_, index) => `n${index}`);
    const needs = names.map((_, index) => names.slice(index + 1).filter(() => dice.chance(0.3)));
    const before = things(names.map((name, index) => [name, needs[index].join()].filter(Boolean).join('>')).join(' '));
    const named = dice.pick(names);
    const { first, last } = planned(before, things('new', asking(named)));
    const waveOf = (name) => [...first, ...last].findIndex((wave) => wave.includes(name));
    expect([...first, ...last].flat().sort()).toEqual(names);
    expect(first.at(-1), `seed ${seed}`).toEqual([named]);
    for (const [index, name] of names.entries()) {
      for (const needed of needs[index]) expect(waveOf(name), `seed ${seed}`).toBeLessThan(waveOf(needed));
    }
  }
});
