import { expect, it } from 'vitest';
import { planOffline } from '../../src/activities/plan-offline.js';
import { objectsIn } from '../helpers/kubernetes-objects.js';
import { claim } from '../helpers/volumes.js';

const its = objectsIn('shop');
const shop = (...manifests) => ({ name: 'shop', manifests: [its.configMap('kept'), ...manifests] });
const before = shop(claim('shop', 'data'), its.secret('login'), its.configMap('settings'));

it('retires a claim and its Secrets in a plan that has no cluster', async () => {
  const { retired, waves } = await planOffline(before, shop(), { grace: '7d' });
  expect(retired.map(({ item }) => item)).toEqual(['PersistentVolumeClaim/shop/data', 'Secret/shop/login']);
  expect(waves).toEqual([['ConfigMap/shop/settings']]);
  expect((await planOffline(before, shop(), { grace: 0 })).waves.flat()).toHaveLength(3);
});

it('shows the images that change in a plan that has no cluster', async () => {
  const pod = (image) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'web', namespace: 'shop' },
    spec: { containers: [{ name: 'app', image }] },
  });
  expect((await planOffline(shop(pod('web:1')), shop(pod('web:2')), {})).objects).toEqual([
    { item: 'Pod/shop/web', object: 'image of app', change: 'version', detail: 'web:1 -> web:2' },
  ]);
});
