import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { it } from 'vitest';
import { chartText, configMap, helm, release, writeFiles } from '../../helpers/helm.js';
import { cluster, coppice, useHelmServers } from '../../helpers/helm-servers.js';

useHelmServers();

/** A chart repository on loopback, to which versions can be added. Each version renders the ConfigMaps that it is given. */
async function repository({ onTestFinished }) {
  const folder = join(cluster.folder, 'repository');
  mkdirSync(folder);
  const server = createServer(({ url }, response) => response.end(readFileSync(join(folder, basename(url)))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  async function publish(version, ...names) {
    const templates = names.map((name) => [
      `templates/${name}.yaml`,
      JSON.stringify(configMap('shop', name, {}, { version })),
    ]);
    const source = join(cluster.folder, version);
    writeFiles(source, chartText('app', { version }, Object.fromEntries(templates)));
    await helm('package', source, '-d', folder);
    await helm('repo', 'index', folder);
  }
  return { url: `http://127.0.0.1:${server.address().port}`, publish };
}

it('a rollback gives a chart with no fixed version the one that the revision had, and its objects', async (context) => {
  const { expect } = context;
  const { url, publish } = await repository(context);
  const shop = {
    name: 'shop',
    items: [{ name: 'app', helm: { chart: 'app', repo: url, namespace: 'shop', createNamespace: true } }],
  };
  const versions = () =>
    Promise.all(['kept', 'old', 'new'].map(async (name) => (await cluster.get(configMap('shop', name)))?.data.version));
  await publish('1.0.0', 'kept', 'old');
  await coppice.apply(shop);
  await publish('2.0.0', 'kept', 'new');
  await coppice.apply(shop);
  expect(await versions()).toEqual(['2.0.0', undefined, '2.0.0']);

  expect(await (await coppice.client.rollback('shop')).wait()).toMatchObject({ state: 'rolled-back' });
  expect(await versions()).toEqual(['1.0.0', '1.0.0', undefined]);
});

it('a rollback leaves in place an object that a later revision adopted into a release', async ({ expect }) => {
  const [own, found, made] = ['own', 'found', 'made'].map((name) => configMap('site', name));
  const site = (...objects) => ({ name: 'site', items: [release('site', 'app', { objects })] });
  await coppice.apply(site(own));
  await cluster.apply(found);
  expect(await coppice.apply(site(own, found, made), { adopt: true })).toMatchObject({ state: 'succeeded' });

  expect(await (await coppice.client.rollback('site')).wait()).toMatchObject({ state: 'rolled-back' });
  expect(await Promise.all([own, found, made].map(cluster.exists))).toEqual([true, true, false]);
});
