import { expect, it, vi } from 'vitest';
import { openConfiguredStore } from '../../src/worker/open-store.js';
import { storedTexts } from '../helpers/disk.js';
import { configMap, namespace, release } from '../helpers/helm.js';
import { cluster, coppice, useServers } from '../helpers/servers.js';

useServers();

const PLACEHOLDER = '${{ secrets.TOKEN }}';
const login = (token) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { namespace: 'vault', name: 'login' },
  stringData: { token },
});
const shop = (token) => ({
  name: 'shop',
  items: [
    { name: 'plain', kubernetes: { objects: [login(token), configMap('vault', 'plain', {}, { token })] } },
    release('vault', 'chart', { objects: [configMap('vault', 'chart', {}, { token })] }),
  ],
});

async function liveTokens() {
  const [secret, ...maps] = await Promise.all(
    [login(), configMap('vault', 'plain'), configMap('vault', 'chart')].map(cluster.get),
  );
  return [atob(secret.data.token), ...maps.map(({ data }) => data.token)];
}

async function allStored() {
  const store = await openConfiguredStore({ home: coppice.home, databaseUrl: '' });
  const blobs = await storedTexts(store);
  const events = await store.db.selectFrom('events').selectAll().execute();
  await store.db.destroy();
  return JSON.stringify([blobs, events]);
}

it('a secret reaches objects and releases, is no drift, is in no diff or store, and is not needed to delete', async () => {
  const [first, second] = ['first-s3cret-val', 'second-s3cret-va'];
  await cluster.apply(namespace('vault'));
  vi.stubEnv('COPPICE_SECRET_TOKEN', first);
  expect(await coppice.apply(shop(PLACEHOLDER), { scope: { secrets: ['TOKEN'] } })).toMatchObject({
    state: 'succeeded',
  });
  expect(await liveTokens()).toEqual([first, first, first]);
  expect(await coppice.plan(shop(PLACEHOLDER))).toMatchObject({ update: [], unchanged: 3 });
  expect(await coppice.apply(shop(PLACEHOLDER))).toMatchObject({ update: [], unchanged: 3 });

  vi.stubEnv('COPPICE_SECRET_TOKEN', second);
  expect((await coppice.apply(shop(PLACEHOLDER))).update).toHaveLength(3);
  expect(await liveTokens()).toEqual([second, second, second]);
  const plan = await coppice.plan(shop('public'), { diff: true });
  expect(plan.diffs).toHaveLength(3);

  const everything = JSON.stringify(plan) + (await allStored());
  for (const value of [first, second, btoa(first), btoa(second)]) expect(everything).not.toContain(value);
  vi.stubEnv('COPPICE_SECRET_TOKEN', '');
  expect(await coppice.destroy('shop')).toMatchObject({ state: 'succeeded' });
  expect(await cluster.exists(login())).toBe(false);
});

it('outputs have their secrets only if they are not masked', async () => {
  await cluster.apply(namespace('exports'));
  const secret = { ...login('generated-value'), metadata: { namespace: 'exports', name: 'login' } };
  secret.stringData.pin = '1';
  const url = configMap('exports', 'url', {}, { url: 'db://app:generated-value@db', plain: 'public' });
  const paths = { token: 'Secret.login.data.token', pin: 'Secret.login.data.pin', url: 'ConfigMap.url.data.url' };
  const exports = { ...paths, plain: 'ConfigMap.url.data.plain' };
  await coppice.apply({ name: 'exports', items: [{ name: 'db', exports, kubernetes: { objects: [secret, url] } }] });
  expect(await coppice.client.outputs('exports')).toMatchObject({ token: btoa('generated-value'), url: url.data.url });
  expect(await coppice.client.outputs('exports', { masked: true })).toEqual({
    token: '***',
    pin: '***',
    url: 'db://app:***@db',
    plain: 'public',
  });
});

it.for([
  [{ stringData: { pin: 73915824 } }, 'put it in quotes'],
  [{ stringData: { config: { password: '73915824' } } }, 'must be text'],
  [{ data: { password: '73915824 plain!' } }, 'not base64'],
  [{ stringData: ['73915824'] }, 'must be a map'],
  [{ data: '73915824' }, 'must be a map'],
])('a Secret with %j is refused without its value', async ([fields, words]) => {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'default', name: 'malformed' }, ...fields };
  const report = JSON.stringify(await coppice.apply({ name: 'malformed', manifests: [secret] }));
  expect(report).toContain(words);
  expect(report).not.toMatch(/7\.?3915824/);
});
