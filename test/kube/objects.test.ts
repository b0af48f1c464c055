import { afterEach, describe, expect, test, vi } from 'vitest';
import { whyKept } from '../../src/kube/delete/keep.js';
import { diffObjects } from '../../src/kube/objects/diff.js';
import { objectKey, parseObjectKey, refOf } from '../../src/kube/objects/object.js';
import { whyNotReady } from '../../src/kube/objects/readiness.js';
import { kubernetes } from '../../src/providers/kubernetes/index.js';
import { expand, itemOf } from '../helpers/kube-steps.js';
import { annotated, configMap, namespace, secret, widget, widgetDefinition } from '../helpers/kubernetes-objects.js';

const offline = (objects, item = {}, more = {}) => expand([itemOf(objects, item)], { offline: true, ...more });
const namesOf = async (...args) => (await offline(...args)).things.map(({ name }) => name);
const dependsOn = (object, value) => annotated(object, { 'config.kubernetes.io/depends-on': value });

afterEach(() => vi.unstubAllEnvs());

describe('expanding', () => {
  test("the namespace is the object's, else the item's, else the run's", async () => {
    const objects = [configMap('a', 'own'), configMap('b')];
    expect(await namesOf(objects, { namespace: 'item' }, { namespace: 'run' })).toEqual([
      'app/ConfigMap/own/a',
      'app/ConfigMap/item/b',
    ]);
    expect(await namesOf(objects, { path: '' }, { namespace: 'run' })).toEqual(['ConfigMap/own/a', 'ConfigMap/run/b']);
  });

  test('a CRD in the input gives its scope, and the group tells kinds apart', async () => {
    const objects = [
      widget('a.test', 'w', 'x'),
      widget('b.test', 'w'),
      widgetDefinition('a.test', { scope: 'Cluster' }),
    ];
    const [scoped, unknown, definition] = (await offline(objects)).things;
    expect([scoped.name, unknown.name]).toEqual(['app/Widget.a.test/w', 'app/Widget.b.test/default/w']);
    expect(scoped.spec.object.metadata).toEqual({ name: 'w' });
    expect(scoped.edges).toMatchObject([{ to: definition.key, inferred: 'reference' }]);
    expect((await offline([objects[0]], {}, { records: [scoped] })).things[0].key).toBe(scoped.key);
  });

  test('the key has no API version, and gives the object back', async () => {
    const [one] = (await offline([widget('a.test', 'a: b')])).things;
    const [two] = (await offline([{ ...widget('a.test', 'a: b'), apiVersion: 'a.test/v2' }])).things;
    expect(one.key).toBe(two.key);
    expect(objectKey(parseObjectKey(one.key))).toBe(one.key);
  });

  test('lists are opened, and what a server added is dropped', async () => {
    const saved = configMap('a', 'x', {
      metadata: { uid: 'u', resourceVersion: '5', managedFields: [], labels: null },
    });
    const [thing] = (await offline([{ apiVersion: 'v1', kind: 'List', items: [saved] }])).things;
    expect(thing.spec.object).toEqual(configMap('a', 'x'));
    expect(thing.at).toEqual(['items', 'app', 'kubernetes', 'objects', 0, 'items', 0]);
  });

  test('depends-on names an object that is declared or recorded', async () => {
    const [recorded] = (await offline([configMap('old', 'x')])).things;
    const user = dependsOn(configMap('a', 'x'), '/namespaces/x/ConfigMap/old, /Namespace/x');
    const { things, problems } = await offline([user, namespace('x')], {}, { records: [recorded] });
    expect(problems).toEqual([]);
    expect(things[0].edges.filter(({ inferred }) => !inferred).map(({ to }) => to)).toEqual([
      recorded.key,
      things[1].key,
    ]);
  });

  test('copies of a versioned object and of its user stay equal to the first', async () => {
    const config = annotated(configMap('c'), { 'kapp.k14s.io/versioned': '' });
    const user = dependsOn(configMap('u'), '/namespaces/default/ConfigMap/c');
    const { things } = await offline([config, user, config, user]);
    const specs = things.map(({ key, spec }) => ({ key, spec }));
    expect(specs.slice(2)).toEqual(specs.slice(0, 2));
    expect(things[2].name).toBe('app/ConfigMap/default/c-ver-1');
  });

  test.for([
    [{ kind: 'ConfigMap', metadata: { name: 'a' } }, 'apiVersion is missing', 'apiVersion'],
    [{ apiVersion: 'v1', kind: 'Job', metadata: { generateName: 'a-' } }, 'metadata.name is missing', 'name'],
    [configMap('a/b'), 'cannot be empty', 'name'],
    [configMap('..'), 'cannot be empty', 'name'],
    [configMap(7), 'put it in quotes', 'name'],
    [configMap('${{ imports.x }}'), 'cannot use an import', 'name'],
    [configMap('a', '${{ imports.x }}'), 'cannot use an import', 'namespace'],
    [configMap('a', 'Big'), 'lower-case', 'namespace'],
    [annotated(configMap('a'), { replicas: 1 }), 'put it in quotes', 'replicas'],
    [dependsOn(configMap('a'), 'ConfigMap/b'), 'Write group/Kind/name', 'config.kubernetes.io/depends-on'],
    [dependsOn(configMap('a'), '/Namespace/b'), 'neither declared nor', 'config.kubernetes.io/depends-on'],
    ['text', 'expected map', 0],
    [null, 'expected map', 0],
  ])('%j is a problem: %s', async ([object, message, field]) => {
    const { problems } = await offline([object]);
    expect(problems).toMatchObject([{ message: expect.stringContaining(message) }]);
    expect(problems[0].at[0].at(-1)).toBe(field);
  });

  test('a spec that still names files says what to send', () => {
    expect(kubernetes.schema.safeParse({ files: ['a.yaml'] }).error.message).toContain('send their content');
  });

  test.for(['kubectl.kubernetes.io/last-applied-configuration', 'kapp.k14s.io/original', 'kapp.k14s.io/original-diff'])(
    'a diff leaves out the copy of a Secret in %s',
    async (annotation) => {
      const plain = secret('s', 'default', { stringData: { key: 'sesame' } });
      const diff = await diffObjects('s', annotated(plain, { [annotation]: JSON.stringify(plain) }), undefined);
      expect(diff).toContain('key: "***"');
      expect(diff).not.toContain('sesame');
    },
  );

  test("a Secret's values are reported in both forms", () => {
    const object = secret('s', 'x', { data: { a: 'b25l' }, stringData: { b: 'two' } });
    expect(kubernetes.secrets({ object })).toEqual(['b25l', 'one', 'two', 'dHdv']);
  });
});

describe('keeping', () => {
  const isKept = (object) => whyKept(refOf({ cluster: 'c', object }), object.metadata) !== undefined;

  test.for([
    ['kapp.k14s.io/delete-strategy', 'orphan', ''],
    ['argocd.argoproj.io/sync-options', 'Validate=false, Prune=false', 'PruneLast=true,SkipPrune=false'],
    ['argocd.argoproj.io/sync-options', 'Delete=false', 'Delete=true'],
    ['cli-utils.sigs.k8s.io/on-remove', 'keep', 'Keep'],
    ['client.lifecycle.config.k8s.io/deletion', 'detach', 'delete'],
    ['kustomize.toolkit.fluxcd.io/prune', 'Disabled', 'enabled'],
    ['kustomize.toolkit.fluxcd.io/reconcile', 'disabled', 'enabled'],
    ['kustomize.toolkit.fluxcd.io/ssa', 'Ignore', 'Merge'],
    ['werf.io/resource-policy', 'skip-update, skip-delete', 'skip-update'],
    ['werf.io/ownership', 'anyone', 'release'],
    ['kluctl.io/skip-delete', 'True', 'false'],
    ['action.timoni.sh/prune', 'disabled', 'enabled'],
    ['fluxcd.controlplane.io/prune', 'disabled', 'enabled'],
    ['fluxcd.io/ignore', 'true', 'false'],
    ['resources.gardener.cloud/keep-object', 'true', 'false'],
    ['resources.gardener.cloud/mode', 'Ignore', ''],
    ['helm.sh/resource-policy', ' Keep ', 'delete'],
    ['landscaper.gardener.cloud/delete-without-uninstall', 'true', 'false'],
  ])('%s: "%s" keeps an object and "%s" does not', ([key, keeps, deletes]) => {
    expect([keeps, deletes].map((value) => isKept(annotated(configMap('a', 'x'), { [key]: value })))).toEqual([
      true,
      false,
    ]);
  });

  test('a marker in the file shows in the plan, and leaves protection as it is', async () => {
    const object = configMap('a', 'x', { metadata: { labels: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } } });
    expect((await offline([object])).things[0]).toMatchObject({
      onOrphan: 'abandon',
      note: expect.stringContaining('prune: disabled'),
    });
    expect((await offline([object], { onOrphan: 'protect' })).things[0].onOrphan).toBeUndefined();
  });

  test('what cannot be deleted is kept, and users can add to it', () => {
    const priority = (name) => ({ apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name } });
    const system = [namespace('kube-node-lease'), priority('system-node-critical'), configMap('kube-root-ca.crt', 'x')];
    const usual = [
      namespace('defaults'),
      priority('high'),
      configMap('kube-root-caxcrt', 'x'),
      widget('a.test', 'w', 'x'),
    ];
    expect(system.filter(isKept)).toEqual(system);
    expect(usual.filter(isKept)).toEqual([]);
    vi.stubEnv('COPPICE_KUBERNETES_KEEP', 'Namespace/def*, Widget.a.test/*/*');
    expect(usual.filter(isKept)).toEqual([usual[0], usual[3]]);
  });
});

describe('readiness', () => {
  const live = (type, spec, status) => {
    const [apiVersion, kind] = type.split(' ');
    return { apiVersion, kind, metadata: { name: 'a', generation: 2 }, spec, status };
  };
  const rolled = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2 };
  const condition = (type, status, reason?) => ({ conditions: [{ type, status, reason }] });
  const two = { replicas: 2 };

  test.for([
    ['apps/v1 Deployment', two, rolled, undefined],
    ['apps/v1 Deployment', two, { ...rolled, observedGeneration: 1 }, 'its controller has not seen this version yet'],
    ['apps/v1 Deployment', two, { ...rolled, updatedReplicas: 1 }, '1 of 2 Pods are updated'],
    ['apps/v1 Deployment', two, { ...rolled, replicas: 3 }, '1 of its old Pods still run'],
    ['apps/v1 Deployment', { replicas: 0 }, {}, undefined],
    ['apps/v1 StatefulSet', two, { ...rolled, readyReplicas: 1 }, '1 of 2 Pods are ready'],
    [
      'apps/v1 StatefulSet',
      { ...two, updateStrategy: { rollingUpdate: { partition: 1 } } },
      { ...rolled, updatedReplicas: 1 },
      undefined,
    ],
    ['apps/v1 DaemonSet', {}, { desiredNumberScheduled: 0 }, 'its controller has not seen this version yet'],
    ['apps/v1 DaemonSet', {}, { observedGeneration: 2, desiredNumberScheduled: 0 }, undefined],
    ['batch/v1 Job', {}, { active: 1 }, 'it is not Complete yet'],
    ['batch/v1 Job', {}, condition('Complete', 'True'), undefined],
    ['v1 Pod', {}, { phase: 'Succeeded' }, undefined],
    ['v1 PersistentVolumeClaim', {}, { phase: 'Pending' }, undefined],
    [
      'apiregistration.k8s.io/v1 APIService',
      {},
      condition('Available', 'False', 'NoEndpoints'),
      'Available is False (NoEndpoints)',
    ],
    ['a.test/v1 Deployment', two, undefined, undefined],
    ['a.test/v1 Widget', {}, condition('Ready', 'Unknown'), 'Ready is Unknown'],
    ['a.test/v1 Widget', {}, condition('Reconciling', 'True'), 'Reconciling is True'],
  ])('%s with %j and %j lacks: %s', ([type, spec, status, reason]) => {
    expect(whyNotReady(live(type, spec, status))).toBe(reason);
  });

  test.for([
    ['apps/v1 Deployment', condition('Progressing', 'False', 'ProgressDeadlineExceeded')],
    ['batch/v1 Job', condition('Failed', 'True', 'BackoffLimitExceeded')],
    ['a.test/v1 Widget', condition('Stalled', 'True', 'BadSpec')],
  ])('%s with %j has failed', ([type, status]) => {
    expect(() => whyNotReady(live(type, {}, status))).toThrow(status.conditions[0].reason);
  });
});
