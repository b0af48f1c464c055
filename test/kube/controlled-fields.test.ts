import { describe, expect, test } from 'vitest';
import {
  autoscaledKeys,
  controlledFields,
  ignoredFields,
  ignoreFieldsSchema,
  refOf,
  withLiveFields,
} from '../../src/kube/index.js';
import { annotated, objectsIn, withMetadata } from '../helpers/kubernetes-objects.js';

const { deployment, object, webhook, secret, clusterRole } = objectsIn('shop');
const ref = (object) => refOf({ cluster: 'c', object });
const base64 = (text) => Buffer.from(text).toString('base64');

describe('pointers', () => {
  const list = (...entries) => ({ list: entries.map(([name, value]) => ({ name, value })) });

  test.each([
    ['a field takes its live value', '/a/b', { a: { b: 1, c: 1 } }, { a: { b: 2, c: 2 } }, { a: { b: 2, c: 1 } }],
    ['a field that is only live is added', '/a/b', {}, { a: { b: 2, c: 2 } }, { a: { b: 2 } }],
    ['a field that was removed stays removed', '/a/b', { a: { b: 1 } }, {}, { a: {} }],
    ['a field that neither has adds nothing', '/a/b', {}, {}, {}],
    ['keys are unescaped', '/x~1y~0', { 'x/y~': 1 }, { 'x/y~': 2 }, { 'x/y~': 2 }],
    ['* covers a map', '/a/*', { a: { b: 1 } }, { a: { c: 2 } }, { a: { c: 2 } }],
    ['entries without a name match by index', '/a/1', { a: [1, 1] }, { a: [2, 2] }, { a: [1, 2] }],
    ['entries match by name', '/list/0/value', list(['a', 1]), list(['b', 3], ['a', 2]), list(['a', 2])],
    ['a new entry stays', '/list/*/value', list(['a', 1], ['b', 1]), list(['a', 2]), list(['a', 2], ['b', 1])],
  ])('%s', (_, pointer, declared, live, expected) => {
    const before = structuredClone(declared);
    expect(withLiveFields(declared, live, [pointer])).toEqual(expected);
    expect(declared).toEqual(before);
  });

  test.each(['spec.replicas', '', '/', '/a//b', '/a~2', '/metadata', '/metadata/name'])('%j is refused', (path) => {
    expect(ignoreFieldsSchema.safeParse([{ kind: 'Pod', paths: [path] }]).success).toBe(false);
  });
});

describe('which fields are controlled', () => {
  test('a rule applies by kind, and by name if it has one', () => {
    const rules = [
      { kind: 'Deployment', paths: ['/a'] },
      { kind: 'Deployment.apps', name: 'web', paths: ['/b'] },
      { kind: 'Deployment', name: 'other', paths: ['/c'] },
      { kind: 'Service', paths: ['/d'] },
    ];
    expect(ignoredFields(ref(deployment('web')), rules)).toEqual(['/a', '/b']);
  });

  test.each([
    ['autoscaling/v2', 'HorizontalPodAutoscaler', { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }],
    ['keda.sh/v1alpha1', 'ScaledObject', { name: 'web' }],
  ])('the replicas of the target of a %s %s', (apiVersion, kind, scaleTargetRef) => {
    const scaler = object(apiVersion, kind, 'scaler', { spec: { scaleTargetRef } });
    const scaled = autoscaledKeys([{ ref: ref(scaler), object: scaler }]);
    const fields = ['web', 'other'].map((name) => ignoredFields(ref(deployment(name)), [], scaled));
    expect(fields).toEqual([['/spec/replicas'], []]);
  });

  const hook = (caBundle) => webhook('w', 's', {}, { clientConfig: { caBundle } });
  const writtenBy = (manager) =>
    withMetadata(hook(''), { managedFields: [{ manager, fieldsV1: { 'f:caBundle': {} } }] });
  const certificate = base64('-----BEGIN CERTIFICATE-----');

  test.each([
    ['a blank bundle', hook('Cg=='), 'coppice', true],
    ['an annotation', annotated(hook(certificate), { 'cert-manager.io/inject-ca-from': 'a/b' }), 'coppice', true],
    ['a placeholder that someone replaced', hook(base64('todo')), 'injector', true],
    ['a placeholder that nobody replaced', hook(base64('todo')), 'coppice', false],
    ['a real certificate', hook(certificate), 'injector', false],
    ['no bundle', hook(undefined), 'injector', false],
  ])('a CA bundle, given %s', (_, declared, manager, isControlled) => {
    const expected = isControlled ? ['/webhooks/0/clientConfig/caBundle'] : [];
    expect(controlledFields(declared, [], writtenBy(manager))).toEqual(expected);
  });

  test("an aggregated role's rules, and a Secret's stringData as it is stored", () => {
    expect(controlledFields({ ...clusterRole('r'), aggregationRule: {} })).toEqual(['/rules']);
    expect(controlledFields(secret('s'), ['/stringData/token'])).toEqual(['/data/token']);
  });
});
