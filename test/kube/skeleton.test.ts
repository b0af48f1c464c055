import { expect, test } from 'vitest';
import { referencesOf, refOf, whyKept } from '../../src/kube/index.js';
import { skeletonOf } from '../../src/kube/objects/skeleton.js';
import { annotated, mounting, objectsIn } from '../helpers/kubernetes-objects.js';

test('what is stored of a member has its references and markers, and none of its values', () => {
  const env = [
    { name: 'A', value: 'hunter2' },
    { name: 'B', valueFrom: { secretKeyRef: { name: 'login', key: 'b' } } },
  ];
  const pod = {
    ...mounting('settings'),
    serviceAccountName: 'app',
    containers: [{ name: 'main', args: ['hunter2'], env }],
  };
  const its = objectsIn('shop');
  const object = annotated(its.deployment('web', pod), {
    'example.test/dsn': 'hunter2',
    'helm.sh/resource-policy': 'keep',
  });
  const ref = refOf({ cluster: 'c', object });
  const targets = (each) =>
    referencesOf({ key: '', context: '', ref, object: each })
      .map(({ target }) => target.name)
      .sort();
  expect(targets(skeletonOf(object))).toEqual(['app', 'login', 'settings']);
  expect(whyKept(ref, skeletonOf(object).metadata)).toContain('keep');
  expect(JSON.stringify([object, its.secret('s', { name: 'hunter2' })].map(skeletonOf))).not.toContain('hunter2');
});
