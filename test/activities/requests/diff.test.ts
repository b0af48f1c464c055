import { expect, test } from 'vitest';
import { diffInputs } from '../../../src/activities/requests/diff.js';
import { bundleOf, optionsSchema } from '../../../src/model/input/index.js';
import { adaptProviders } from '../../../src/providers/contract/index.js';
import { builtInProviders } from '../../../src/providers/index.js';

const providers = adaptProviders(builtInProviders({ allowCommands: true }));
const inputOf = (fields) => ({ installation: { name: 'shop', ...fields }, options: optionsSchema.parse({}) });
const diffOf = (before, after) => diffInputs(providers, inputOf(before), inputOf(after));
const changes = (diffs) =>
  Object.fromEntries(
    diffs.map(({ item, diff }) => [item, diff.match(/^[+-](?![+-]{2} ).*/gm).map((line) => line.replace(/ +/, ' '))]),
  );
const object = (kind, name, fields) => ({ apiVersion: 'v1', kind, metadata: { name }, ...fields });

test('it shows the items and objects that differ, in whichever order they stand', async () => {
  const [same, chart] = [object('Service', 'same'), (version) => ({ name: 'pg', helm: { chart: 'a/pg', version } })];
  const web = (...objects) => ({ name: 'web', kubernetes: { objects } });
  const before = { items: [chart('1.0.0'), web(same, object('ConfigMap', 'c', { data: { a: 'x' } }))] };
  const after = { items: [web(object('ConfigMap', 'c', { data: { a: 'z' } }), same), chart('2.0.0')] };
  expect(changes(await diffOf(before, after))).toEqual({
    pg: ['- version: 1.0.0', '+ version: 2.0.0'],
    'web/ConfigMap/c': ['- a: x', '+ a: z'],
  });
  expect(await diffOf(before, before)).toEqual([]);
});

test('a secret is masked wherever it stands, and still shows as changed', async () => {
  const of = (word) => ({
    parameters: { token: `${word}-1` },
    items: [
      {
        name: 'job',
        command: { apply: ['run', '--with=${{ parameters.token }}'], delete: ['true'], env: { PASSWORD: `${word}-2` } },
      },
      {
        name: 'chart',
        helm: {
          chart: 'a',
          repo: `https://me:${word}-3@charts.test`,
          chartFiles: bundleOf({ 'values.yaml': `${word}-4` }),
          values: { auth: { password: `${word}-5` }, env: [{ name: 'API_KEY', value: `${word}-6` }] },
        },
      },
      {
        name: 'plain',
        kubernetes: {
          objects: [
            object('Secret', 's', { stringData: { name: `${word}-7\n${word}-8` }, data: { b: btoa(`${word}-9`) } }),
            object('ConfigMap', 'c', { data: { url: `db?p=${word}-9` } }),
          ],
        },
      },
    ],
  });
  const diffs = await diffOf(of('hunter'), of('swordfish'));
  const text = JSON.stringify([
    diffs,
    await diffOf({ items: [] }, of('hunter')),
    await diffOf(of('hunter'), { items: [] }),
  ]);
  for (const word of ['hunter', 'swordfish', btoa('hunter'), btoa('swordfish')]) expect(text).not.toContain(word);
  expect(changes(diffs)['plain/ConfigMap/c']).toEqual(['- url: db?p=*** (before)', '+ url: db?p=*** (after)']);
  expect(diffs.map(({ item }) => item)).toEqual(['job', 'chart', 'plain/Secret/s', 'plain/ConfigMap/c']);
});

test("text in a chart's values is masked, since the chart may put it into a Secret", async () => {
  const of = (license, tag, replicas) => ({
    items: [{ name: 'app', helm: { chart: 'a/b', values: { license, same: 'hunter', image: { tag }, replicas } } }],
  });
  const diffs = await diffOf(of('old-key', 'v1', 1), of('new-key', 'v2', 2));
  expect(JSON.stringify(diffs)).not.toMatch(/-key|hunter/);
  expect(changes(diffs).app).toEqual(
    expect.arrayContaining(['+ tag: v2', '+ replicas: 2', '+ license: "*** (after)"']),
  );
});

test("an object that kapp's diffMaskRules may cover is only named", async () => {
  const config = { apiVersion: 'kapp.k14s.io/v1alpha1', kind: 'Config', diffMaskRules: [{ path: ['data'] }] };
  const of = (word) => ({ manifests: [config, object('ConfigMap', 'c', { data: { word } })] });
  expect(await diffOf(of('old'), of('new'))).toEqual([
    { item: 'ConfigMap/c', diff: expect.stringContaining('no diff') },
  ]);
});

test('thousands of changed Secrets are all masked, and timers run meanwhile', async () => {
  const of = (word) => {
    const objects = Array.from({ length: 1000 }, (_, index) => [
      object('Secret', `s${index}`, { stringData: { key: `${word}-${index}-end` } }),
      object('ConfigMap', `c${index}`, { data: { address: `db/${word}-${index}-end` } }),
    ]).flat();
    return { items: [{ name: 'web', kubernetes: { objects } }] };
  };
  let hasTicked = false;
  setTimeout(() => {
    hasTicked = true;
  });
  const diffs = await diffOf(of('first'), of('second'));
  expect([diffs.length, hasTicked]).toEqual([2000, true]);
  expect(diffs.filter(({ diff }) => /first|second/.test(diff))).toEqual([]);
});
