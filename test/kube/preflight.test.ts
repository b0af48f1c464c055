import { expect, test } from 'vitest';
import { preflightObjects } from '../../src/kube/write/preflight.js';

test.each([
  ['v1', { versions: [{ name: 'v2', served: true }] }, /version v1\. Use v2$/],
  ['v1beta1', { version: 'v1' }, /version v1\. Write the definition as apiextensions.k8s.io\/v1, and list/],
])('an object that its %s CRD does not serve is refused with advice', async (version, fields, advice) => {
  const applyOf = (object) => ({ key: object.kind, name: object.kind, spec: { cluster: 'c', object }, isNew: true });
  const crd = applyOf({
    apiVersion: `apiextensions.k8s.io/${version}`,
    kind: 'CustomResourceDefinition',
    metadata: { name: 'widgets.shop.test' },
    spec: { group: 'shop.test', names: { kind: 'Widget', plural: 'widgets' }, ...fields },
  });
  const widget = applyOf({ apiVersion: 'shop.test/v1', kind: 'Widget', metadata: { name: 'w' } });
  // A CRD that is never updated is not checked, so no server is asked.
  const applies = [{ ...crd, isNew: false, isNeverUpdated: true }, widget];
  const verdicts = await preflightObjects(applies, { thorough: true, orphans: [], replace: [] });
  expect(verdicts).toMatchObject([{ key: 'Widget', refusal: expect.stringMatching(advice) }]);
});
