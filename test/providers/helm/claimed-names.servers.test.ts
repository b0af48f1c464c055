// A claim is recorded before its thing is created. If the creation fails, someone else may make a thing of that name.
import { describe, test } from 'vitest';
import { chartText, configMap, helm, namespace, revisionsOf, widgetCrd, writeFiles } from '../../helpers/helm.js';
import { site } from '../../helpers/helm-site.js';
import { annotated } from '../../helpers/kubernetes-objects.js';
import { temporaryFolder } from '../../helpers/processes.js';
import { cluster, coppice, useServers } from '../../helpers/servers.js';

// An earlier item may make a missing Namespace, so the plan lets an apply into one begin.
const FIRST = { name: 'first', command: { apply: ['true'], delete: ['true'] } };
const AFTER_FIRST = { dependsOn: ['first'] };
const failingAfter = (item) => ({
  name: 'failing',
  dependsOn: [item],
  command: { apply: ['false'], delete: ['true'] },
});
const ADOPT_AND_UNDO = { adopt: true, onFailure: 'rollback' };
const OF_ANOTHER_RELEASE = { 'meta.helm.sh/release-name': 'theirs', 'meta.helm.sh/release-namespace': 'theirs' };
const asHook = (object) => annotated(object, { 'helm.sh/hook': 'pre-install' });

useServers();

/** Fails to create `x` as an item of the form `from`, and then makes its Namespace. */
async function failToCreate(name, from, context) {
  const all = await site(name, context);
  const x = configMap(`${name}-late`, 'x', {}, { by: 'coppice' });
  const items = [FIRST, from === 'hook' ? all.plain([asHook(x)], AFTER_FIRST) : all[from]([x], AFTER_FIRST)];
  all.expect((await all.apply(items, {}, 'failed')).failed).toHaveLength(1);
  await cluster.apply(namespace(`${name}-late`));
  return {
    ...all,
    x,
    items,
    next: (to) => [FIRST, all[to]([x], { name: 'next' })],
    makeTheirs: (annotations = {}) => cluster.apply(annotated({ ...x, data: { by: 'them' } }, annotations)),
    async isRefused(installation, declared) {
      const { state, problems, failed } = await coppice.apply({ name: installation, items: declared }, { attempts: 1 });
      return state === 'failed' && JSON.stringify([problems, failed]).includes('--adopt');
    },
  };
}

describe.concurrent("a failed claim gives no right to someone else's object", () => {
  const cases = [
    ['chart', 'plain', {}],
    ['chart', 'plain', OF_ANOTHER_RELEASE],
    ['chart', 'chart', {}],
    ['chart', 'chart', OF_ANOTHER_RELEASE],
    ['plain', 'chart', {}],
    ['plain', 'plain', {}],
  ].map(([from, to, annotations], index) => ({ from, to, annotations, index }));

  test.for(cases)('from $from to $to, annotated $annotations', async ({ from, to, annotations, index }, context) => {
    const name = `unmade-${index}`;
    const { x, next, makeTheirs, isRefused, expect } = await failToCreate(name, from, context);
    await makeTheirs(annotations);
    expect(await isRefused(name, next(to))).toBe(true);
    await coppice.destroy(name);
    expect((await cluster.get(x)).data).toEqual({ by: 'them' });
  });

  test.for(cases)(
    'once a rollback has given it back, from $from to $to, annotated $annotations',
    async ({ from, to, annotations, index }, context) => {
      const name = `unmade-back-${index}`;
      const { x, next, makeTheirs, isRefused, expect, apply, existing } = await failToCreate(name, from, context);
      await makeTheirs(annotations);
      const { rollback } = await apply([...next(to), failingAfter('next')], ADOPT_AND_UNDO, 'failed');
      expect(rollback).toBeDefined();
      expect(await isRefused(name, next('plain'))).toBe(true);
      await coppice.destroy(name);
      expect(await existing(x)).toEqual([true]);
    },
  );

  test('to a hook that is tried again', async (context) => {
    const { x, items, makeTheirs, expect, apply } = await failToCreate('unmade-hook', 'hook', context);
    await makeTheirs();
    expect((await apply(items, {}, 'failed')).failed[0].reason).toContain('exists and is not a hook');
    await coppice.destroy('unmade-hook');
    expect((await cluster.get(x)).data).toEqual({ by: 'them' });
  });

  test.for(['before', 'after'])('to an installation that declares it %s it exists', async (when, context) => {
    const [name, other] = [`unmade-${when}`, `joins-${when}`];
    const { x, items, makeTheirs, isRefused, expect } = await failToCreate(name, 'plain', context);
    if (when === 'before') {
      const invalid = { ...x, metadata: { ...x.metadata, labels: { a: '${{ imports.label }}' } } };
      const first = {
        ...FIRST,
        command: { ...FIRST.command, apply: ['echo', '{"label":"no label"}'] },
        exports: { label: 'label' },
      };
      const plain = { name: 'plain', imports: ['label'], kubernetes: { objects: [invalid] } };
      const { failed } = await coppice.apply({ name: other, items: [first, plain] }, { attempts: 1, adopt: true });
      expect(failed).toMatchObject([{ item: expect.stringContaining('ConfigMap') }]);
    }
    await makeTheirs();
    expect([await isRefused(other, items), await isRefused(name, items)]).toEqual([true, true]);
    for (const installation of [other, name]) await coppice.destroy(installation);
    expect((await cluster.get(x)).data).toEqual({ by: 'them' });
  });
});

test("a failed claim gives another installation no right to someone else's release", async (context) => {
  const { items, isRefused, expect } = await failToCreate('unmade-release', 'chart', context);
  await helm('uninstall', 'chart', '-n', 'unmade-release', '--ignore-not-found');
  await helm('install', 'chart', writeFiles(temporaryFolder(context), chartText()), '-n', 'unmade-release');
  expect(await isRefused('joins-release', items)).toBe(true);
  const failing = [...items, failingAfter('chart')];
  const { adopt } = await coppice.plan({ name: 'unmade-release', items: failing }, { adopt: true });
  expect(adopt).toEqual(['chart']);
  await coppice.destroy('unmade-release');
  expect(await revisionsOf(cluster, 'unmade-release', 'chart')).toEqual(['deployed']);
});

test('sharing gives no right to an object that someone else has put in the place of the shared one', async (context) => {
  const { expect, x, plain, apply } = await site('replaced', context);
  const items = [plain([x])];
  const applyAs = (name) => coppice.apply({ name, items }, { attempts: 1 });
  await apply(items);
  expect((await applyAs('replaced-too')).state).toBe('succeeded');
  await cluster.request('DELETE', '/api/v1/namespaces/replaced/configmaps/x');
  await cluster.apply({ ...x, data: { by: 'them' } });
  expect((await applyAs('replaced-too')).problems).toMatchObject([{ code: 'needs-adopt' }]);
  expect((await applyAs('replaced-late')).problems).toMatchObject([{ code: 'needs-adopt' }]);
  for (const name of ['replaced', 'replaced-too']) await coppice.destroy(name);
  expect((await cluster.get(x)).data).toEqual({ by: 'them' });
});

test('a rollback does not lose an object to a failed release that never made it', async (context) => {
  const { x, next, expect, apply, destroy, existing } = await failToCreate('lost', 'chart', context);
  await apply([...next('plain'), failingAfter('next')], { onFailure: 'rollback' }, 'failed');
  expect(await existing(x)).toEqual([false]);
  await destroy();
});

describe.concurrent('a hook that was applied over a Namespace or CRD', () => {
  const cases = [
    ['namespace', 'chart', (name) => namespace(`${name}-theirs`)],
    ['namespace', 'plain', (name) => annotated(namespace(`${name}-theirs`), OF_ANOTHER_RELEASE)],
    ['crd', 'chart', widgetCrd],
    ['crd', 'plain', widgetCrd],
  ];

  test.for(cases)("does not hand over someone else's %s to a %s item", async ([kind, to, make], context) => {
    const name = `hooked-${kind}-${to}`;
    const all = await site(name, context);
    const theirs = make(name);
    await cluster.apply(theirs);
    await all.apply([all.plain([all.x, asHook(theirs)])]);
    await coppice.apply({ name, items: [all.plain([all.x]), all[to]([theirs], { name: 'next' })] }, { attempts: 1 });
    await coppice.destroy(name);
    all.expect(await cluster.get(theirs)).toMatchObject({ metadata: { uid: all.expect.any(String) } });
    all.expect((await cluster.get(theirs)).metadata.deletionTimestamp).toBeUndefined();
  });

  test('hands over a CRD that it has created', async (context) => {
    const { expect, x, plain, apply, destroy, existing } = await site('hook-made', context);
    const crd = widgetCrd('hook-made');
    await apply([plain([x, asHook(crd)])]);
    await apply([plain([x, crd])]);
    await destroy();
    expect(await existing(crd)).toEqual([false]);
  });
});
