import { expect, test } from 'vitest';
import { openUnits } from '../../src/activities/planning/units.js';
import { PermanentError } from '../../src/model/core/index.js';

test('units that cannot be opened keep their members', async () => {
  const provider = { type: 'unit', open: () => Promise.reject(new PermanentError('no way')) };
  const head = { key: 'unit:a', name: 'a', type: 'unit', edges: [] };
  const member = { key: 'part:x', name: 'a/x', type: 'part', memberOf: head.key, edges: [], state: 'ready' };
  const records = [{ ...head, state: 'ready', edges: [{ to: member.key, optional: true }] }, member];
  const things = new Map([[head.key, { item: head, thing: { spec: {} }, provider, specText: '{}' }]]);
  const declaration = { things, items: [head], hints: [], notes: [], problems: [] };
  const runtime = { store: { blobs: { getAll: async () => new Map() } }, providers: new Map([['unit', provider]]) };
  const snapshot = { records, state: { generation: 1 } };
  const { kept } = await openUnits(runtime, declaration, snapshot, {}, { isLeft: () => false });
  expect(kept).toEqual([member.key]);
  expect(declaration).toMatchObject({
    items: [{ key: head.key }, { key: member.key }],
    problems: [{ message: 'no way' }],
  });
});
