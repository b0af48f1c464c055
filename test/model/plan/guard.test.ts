import { expect, test } from 'vitest';
import { guardReason } from '../../../src/model/plan/guard.js';

const record = (key, more = {}) => ({ key, name: key, type: 'kubernetes', edges: [], ...more });
function unit(head, size) {
  const members = Array.from({ length: size }, (_, index) => record(`${head}/${index}`, { memberOf: head }));
  const base = record(`${head}#base`, { name: head, memberOf: head, role: 'base' });
  return [record(head, { edges: [...members, base].map(({ key }) => ({ to: key })) }), ...members, base];
}
const [large, small, other] = [unit('large', 5), unit('small', 4), record('other')];
const ownRollback = (created) => ({ requested: false, created: new Set(created.map(({ key }) => key)) });

test.for([
  ['the only release, with 5 objects', { deleting: large, inventory: large }, /every item.*5 objects/],
  ['the only release, with 4', { deleting: small, inventory: small }, undefined],
  ['one release of two', { deleting: large, inventory: [...large, other] }, undefined],
  [
    'all but what is only borrowed',
    { deleting: large, inventory: [...large, record('ns', { borrowed: true })] },
    /every item/,
  ],
  ['all, for items: []', { deleting: large, inventory: large, mayDeleteAll: true }, undefined],
  ['all, for a destroy', { deleting: large, inventory: large, options: { destroy: true } }, undefined],
  [
    'a replacement past the limit',
    { deleting: [other], replacements: 1, options: { maxDeletions: 1 } },
    /replace 2 items/,
  ],
  ['a later pass past the limit', { deleting: [other], earlier: 1, options: { maxDeletions: 1 } }, /delete 2 items/],
  [
    'what the run has created',
    { deleting: large, rollback: ownRollback(large), options: { maxDeletions: 0 } },
    undefined,
  ],
  ['what it has not', { deleting: [...large, other], rollback: ownRollback(large) }, /delete other, which/],
  [
    'a confirmation, whatever is allowed',
    { marked: [other], options: { destroy: true, allowMassDeletion: true } },
    /confirm.*other/,
  ],
])('deleting %s', ([, facts, reason]) => {
  const inventory = [...large, ...small, other];
  expect(guardReason({ deleting: [], inventory, options: {}, ...facts })).toEqual(
    reason && expect.stringMatching(reason),
  );
});
