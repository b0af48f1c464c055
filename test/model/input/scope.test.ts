import fc from 'fast-check';
import { expect, test } from 'vitest';
import { flatten, literal, secretsInScope, secretsUsedIn, substituteImports } from '../../../src/model/input/index.js';
import { lookupProblems } from '../../../src/providers/helm/program/lookup-gate.js';

const PIECES = ['$', '$$', '{{', '}}', ' ', 'a', '${{ secrets.TOKEN }}', '${{ parameters.p }}', '${{imports["x"]}}'];
const text = fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }).map((pieces) => pieces.join(''));

test('a literal text arrives as it is and names no secret, as a value or a key, at any depth', () => {
  const arrives = (given, besideSecret, isNested) => {
    const spec = { value: literal(given), map: { [literal(given)]: 1 }, own: besideSecret ? '${{ secrets.OWN }}' : '' };
    const item = { name: 'a', thing: spec };
    const items = isNested ? [{ name: 'sub', installation: { items: [item] } }] : [item];
    const flat = flatten({ name: 't', parameters: { p: 'P' }, items }, { parameters: {} }, ['thing']);
    expect(flat.problems).toEqual([]);
    const { spec: flattened, usesSecrets } = flat.items.at(-1);
    expect(usesSecrets ? secretsUsedIn(flattened) : []).toEqual(besideSecret ? ['OWN'] : []);
    const applied = usesSecrets ? substituteImports(flattened, { 'secrets.TOKEN': 'leak' }) : flattened;
    expect([applied.value, applied.map]).toEqual([given, { [given]: 1 }]);
  };
  fc.assert(fc.property(text, fc.boolean(), fc.boolean(), arrives), { seed: 39, numRuns: 500 });
});

test.each([
  ['a program, with no scope', undefined, { isFromFiles: false, isNew: true }, []],
  ['a program, with a scope that lists none', {}, { isFromFiles: false, isNew: true }, []],
  ['files, with no scope', undefined, { isFromFiles: true, isNew: true }, undefined],
  ['files, with a list', { secrets: ['A'] }, { isFromFiles: true, isNew: true }, ['A']],
  ['a revision from before there were scopes', undefined, { isFromFiles: false, isNew: false }, undefined],
  ['a revision, under a scope that no longer lists any', {}, { isFromFiles: false, isNew: false }, []],
])('the secrets that may be read by %s', (_, scope, input, secrets) => {
  expect(secretsInScope(scope, input)).toEqual({ secrets });
});

test.each([
  ['/apis/apps/v1', true],
  ['/api/v1/namespaces/own', true],
  ['/api/v1/namespaces/own/secrets/a.b', true],
  ['/apis/apps/v1/namespaces/own/deployments', true],
  ['/api/v1/namespaces', false],
  ['/api/v1/secrets', false],
  ['/api/v1/namespaces/other/secrets', false],
  ['/api/v1/namespaces/own/../other', false],
  ['/api/v1/namespaces/own/secrets/..%2F..%2Fother', false],
  ['/api/v1/namespaces/own/services/a/proxy', false],
  ['/apis/rbac.authorization.k8s.io/v1/clusterroles/admin', false],
])('a chart may look up %s: %s', (path, isAllowed) => {
  expect(lookupProblems(['own'], path)).toHaveLength(isAllowed ? 0 : 1);
});
