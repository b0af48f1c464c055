import { expect, test } from 'vitest';
import { Survey } from '../../src/kube/graph/survey.js';

const served = {
  resource: 'widgets',
  responseKind: { kind: 'Widget' },
  scope: 'Namespaced',
  verbs: ['list', 'delete'],
};
const GROUPS = [{ metadata: { name: 'example.test' }, versions: [{ version: 'v1', resources: [served] }] }];

/** The Namespaces of the Widgets that a survey for an orphan in `ours` finds, among 600 elsewhere and one there. */
async function found(secretRef) {
  const widget = (namespace, name) => ({ metadata: { namespace, name }, spec: { secretRef } });
  const all = [...Array.from({ length: 600 }, (_, index) => widget('other', `w${index}`)), widget('ours', 'w')];
  const connection = {
    transport: { request: async ({ path }) => ({ items: path === '/apis' ? GROUPS : [] }) },
    list: async (_, { namespace, atMost }) =>
      all.filter(({ metadata }) => !namespace || metadata.namespace === namespace).slice(0, atMost),
  };
  const scene = await new Survey(connection, 'cluster').read(['near ours']);
  return [...scene.entries].map(({ ref }) => ref.namespace);
}

test('a large kind whose objects refer to other Namespaces is read whole', async () => {
  expect(await found({ name: 'token', namespace: 'ours' })).toHaveLength(601);
});

test("any other large kind is read only in the orphans' Namespaces", async () => {
  expect(await found({ name: 'token' })).toEqual(['ours']);
});
