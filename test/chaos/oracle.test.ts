import { expect, it } from 'vitest';
import { violationsIn } from '../helpers/chaos/oracle.js';
import { unplanned } from '../helpers/chaos/planned-deletions.js';

const entry = (event, verb, thing, needs = '', attempt = 1) => ({ event, verb, thing, needs, attempt, version: '1' });
const step = (verb, thing, needs) => ['begin', 'done'].map((event) => entry(event, verb, thing, needs));
const graphOf = (needsOf) =>
  Object.fromEntries(Object.entries(needsOf).map(([thing, needs]) => [thing, { version: '1', needs }]));
const update = (needsOf) => ({ event: 'update', installation: 'x', graph: graphOf(needsOf) });
const settled = (needsOf, inventory = Object.keys(needsOf)) => ({ ...update(needsOf), event: 'settled', inventory });

const chain = { 'x-a': ['x-b'], 'x-b': ['x-c'], 'x-c': [] };
const installed = [step('apply', 'x-c'), step('apply', 'x-b', 'x-c'), step('apply', 'x-a', 'x-b'), settled(chain)];
const toB = [update({ 'x-b': [] }), step('apply', 'x-b')];
const pruned = [...toB, step('delete', 'x-a'), step('delete', 'x-c')];

it.for([
  ['nothing in an orderly update', [...pruned, settled({ 'x-b': [] })], undefined],
  ['nothing behind a skipped thing', [...toB, { event: 'skip', thing: 'x-a' }, step('delete', 'x-c')], undefined],
  ['a deletion under a dependant', [update({}), step('delete', 'x-b')], 'while x-a needs it'],
  ['a deletion against the old path through a survivor', [...toB, step('delete', 'x-c')], 'before x-a'],
  ['a deletion of what is declared', [update(chain), step('delete', 'x-a')], 'while it is declared'],
  ['an apply before its dependency', [step('apply', 'x-d', 'x-e')], 'without x-e'],
  ['an overlap', [entry('begin', 'apply', 'x-c', '', 2), entry('tick', 'apply', 'x-c')], 'overlap'],
  ['a lost thing', [...pruned, settled({ 'x-b': [], 'x-c': [] })], 'x-c is lost'],
  ['a half-made thing that has leaked', [entry('begin', 'apply', 'x-d'), settled(chain)], 'x-d has leaked'],
  ['a wrong inventory', [settled(chain, ['x-a'])], 'the inventory is x-a,'],
])('the chaos oracle finds %s', ([, journal, fault]) => {
  expect(violationsIn([...installed, ...journal].flat())[0]).toEqual(fault && expect.stringContaining(fault));
});

it.for([
  ['an orphan', 'ConfigMap/default/site1-2', 2000, true],
  ['an orphan before its plan', 'ConfigMap/default/site1-2', 500, false],
  ['an orphan of a plan that has been replaced', 'ConfigMap/default/site1-2', 90_000, false],
  ['a member of an uninstalled release', 'ConfigMap/default/site1-4', 2000, true],
  ['a hook of an upgraded release', 'ConfigMap/default/hook-site1-5-pre-install', 2000, true],
  ['a member of an upgraded release', 'ConfigMap/default/site1-5', 2000, false],
  ['a hook of an unchanged release', 'ConfigMap/default/hook-site1-7-pre-install', 2000, false],
])('the deletion of %s', ([, object, at, isPlanned]) => {
  const empty = { installation: 'site1', waves: [], create: [], update: [] };
  const plans = [
    { ...empty, at: 1000, waves: [['site1-2/ConfigMap/default/site1-2', 'site1-4']], update: ['site1-5'] },
    { ...empty, at: 3000 },
  ];
  expect(unplanned([{ object, at }], plans).length).toBe(isPlanned ? 0 : 1);
});
