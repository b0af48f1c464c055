import fc from 'fast-check';
import { expect, test } from 'vitest';
import { thingOf } from '../../../src/kube/objects/declared.js';
import { versionObjects } from '../../../src/providers/kubernetes/versioned/index.js';
import { declare } from '../../helpers/declared.js';
import { annotated, mounting, objectsIn } from '../../helpers/kubernetes-objects.js';

const o = objectsIn('ns');
const versioned = (object, more = {}) => annotated(object, { 'kapp.k14s.io/versioned': '', ...more });
const keeping = (count) => ({ 'kapp.k14s.io/num-versions': `${count}` });
const config = (text, more?) => versioned(o.configMap('cm', { text }), more);
const referringTo = (name) => ({
  'kapp.k14s.io/versioned-explicit-ref': `{apiVersion: v1, kind: ConfigMap, name: ${name}}`,
});
const app = o.deployment('app', mounting('cm'));

/** A fake inventory that records each expansion. As in a run, a failed apply leaves new things dirty and deletes nothing. */
function installation() {
  let recorded = new Map();
  return async (objects, { fails = false } = {}) => {
    const context = { offline: true, recorded, specsOf: async (records) => records.map(({ thing }) => thing.spec) };
    const { declared, earlier, problems } = await versionObjects(declare(objects, { item: 'web' }), context);
    const things = [...declared.map(thingOf), ...earlier];
    const records = things.map((thing) => {
      const state = fails ? (recorded.get(thing.key)?.state ?? 'applying') : 'ready';
      return [thing.key, { key: thing.key, type: 'kubernetes', facts: thing.facts, edges: [], state, thing }];
    });
    recorded = new Map([...(fails ? recorded : []), ...records]);
    const byName = Object.fromEntries(things.map(({ spec }) => [spec.object.metadata.name, spec.object]));
    const mounted = byName.app?.spec.template.spec.volumes[0].configMap.name;
    return { names: Object.keys(byName).sort(), byName, mounted, problems };
  };
}

test('references of every kind are rewritten, in the same namespace only', async () => {
  const env = [{ name: 'KEY', valueFrom: { secretKeyRef: { name: 's' } } }];
  const input = [
    config('a'),
    versioned(o.secret('s')),
    app,
    o.job('job', { initContainers: [{ env }], volumes: [{ secret: { secretName: 's' } }] }),
    annotated(o.account('explicit'), referringTo('cm')),
    annotated(o.account('waits'), { 'config.kubernetes.io/depends-on': '/Namespace/ns, /namespaces/ns/ConfigMap/cm' }),
    objectsIn('other').deployment('far', mounting('cm')),
  ];
  const untouched = structuredClone(input);
  const { byName, mounted } = await installation()(input);
  expect(mounted).toBe('cm-ver-1');
  expect(JSON.stringify(byName.job).match(/"s-ver-1"/g)).toHaveLength(2);
  expect(Object.values(byName.explicit.metadata.annotations)).toEqual([
    'apiVersion: v1\nkind: ConfigMap\nname: cm-ver-1\n',
  ]);
  expect(Object.values(byName.waits.metadata.annotations)).toEqual([
    '/Namespace/ns, /namespaces/ns/ConfigMap/cm-ver-1',
  ]);
  expect(byName.far).toEqual(input.at(-1));
  expect(input).toEqual(untouched);
});

test('a version is made only on a change, exactly N stay as they were, and a second apply changes nothing', async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.integer({ min: 1, max: 4 })), {
    maxLength: 14,
    size: 'max',
  });
  const property = fc.asyncProperty(steps, async (updates) => {
    const apply = installation();
    let expected = [];
    for (const [text, count] of updates) {
      if (expected[0]?.text !== text) expected.unshift({ number: (expected[0]?.number ?? 0) + 1, text });
      expected = expected.slice(0, count);
      const result = await apply([config(text, keeping(count)), app]);
      expect(result.names).toHaveLength(expected.length + 1);
      expect(result.mounted).toBe(`cm-ver-${expected[0].number}`);
      for (const version of expected) expect(result.byName[`cm-ver-${version.number}`].data.text).toBe(version.text);
      expect(await apply([config(text, keeping(count)), app])).toEqual(result);
    }
  });
  await fc.assert(property, { seed: 4, numRuns: 15 });
});

test('five versions stay by default, counted numerically', async () => {
  const apply = installation();
  for (let text = 1; text < 11; text++) await apply([config(`${text}`)]);
  expect((await apply([config('11')])).names).toEqual(['cm-ver-10', 'cm-ver-11', 'cm-ver-7', 'cm-ver-8', 'cm-ver-9']);
});

test('a change carries through versioned referrers, also around a cycle', async () => {
  const apply = installation();
  const ring = (text) => [
    versioned(o.configMap('a'), { ...referringTo('b'), ...keeping(1) }),
    versioned(o.configMap('b'), { ...referringTo('cm'), ...keeping(1) }),
    config(text, { ...referringTo('a'), ...keeping(1) }),
  ];
  await apply(ring('x'));
  expect((await apply(ring('x'))).names).toEqual(['a-ver-1', 'b-ver-1', 'cm-ver-1']);
  expect((await apply(ring('y'))).names).toEqual(['a-ver-2', 'b-ver-2', 'cm-ver-2']);
  expect((await apply(ring('y'))).names).toEqual(['a-ver-2', 'b-ver-2', 'cm-ver-2']);
});

test.each([
  ['the same content takes the same version', 'bad', ['cm-ver-1', 'cm-ver-2']],
  ['the former content goes back to its version', 'good', ['cm-ver-1']],
  ['other content keeps the good version and not the failed one', 'fixed', ['cm-ver-1', 'cm-ver-3']],
])('after a failed apply, %s', async (_, text, names) => {
  const apply = installation();
  await apply([config('good', keeping(2))]);
  await apply([config('bad', keeping(2))], { fails: true });
  expect((await apply([config(text, keeping(2))])).names).toEqual(names);
});

test('keep-original also declares the plain name', async () => {
  const result = await installation()([config('a', { 'kapp.k14s.io/versioned-keep-original': '' }), app]);
  expect(result).toMatchObject({ names: ['app', 'cm', 'cm-ver-1'], mounted: 'cm-ver-1' });
});

test('a referrer keeps the last version of an object that is removed, and follows one that is no longer versioned', async () => {
  const [removed, plain] = [installation(), installation()];
  for (const apply of [removed, plain]) await apply([config('a'), app]);
  expect(await removed([app])).toMatchObject({ names: ['app'], mounted: 'cm-ver-1' });
  expect(await plain([o.configMap('cm'), app])).toMatchObject({ names: ['app', 'cm'], mounted: 'cm' });
});

test('a numbered name that the file uses itself is passed over', async () => {
  expect((await installation()([o.configMap('cm-ver-1'), config('a'), app])).mounted).toBe('cm-ver-2');
});

test.each([
  [config('a', keeping(0)), 'at least 1'],
  [config('a', keeping('2.5')), 'whole number'],
  [config('${{ imports.url }}'), 'uses the import url'],
])('refuses what cannot be versioned (%#)', async (object, message) => {
  const { problems } = await installation()([object]);
  expect(problems).toEqual([{ message: expect.stringContaining(message), at: [expect.any(Array)] }]);
});
