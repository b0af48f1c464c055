import { describe, expect, test } from 'vitest';
import { diffMaskerOf } from '../../../src/activities/planning/diff-masks.js';
import { secretParameters } from '../../../src/activities/planning/secret-values.js';
import { diffObjects } from '../../../src/kube/index.js';
import { flatten } from '../../../src/model/input/index.js';

const withData = (data) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, data });
const diffOf = async (before, after, secrets) =>
  diffMaskerOf(secrets)(
    await diffObjects('a', withData({ ...before, size: 'small' }), withData({ ...after, size: 'large' })),
  );

describe('a diff', () => {
  test.for([
    ['a plain value', 'hunter22'],
    ['a short value', 'zq9'],
    ['a value that YAML quotes', `'it''s" #zq9: \\`],
    ['a value of several lines', 'zq9-first\nzq9-second\n'],
  ])('masks %s, and shows the other changes', async ([, secret]) => {
    const diff = await diffOf({}, { password: secret }, [secret]);
    expect(diff).not.toMatch(/hunter|zq9/);
    expect(diff).toContain('-  size: small');
  });

  test('masks a secret inside other text, and in base64', async () => {
    const data = { url: 'postgres://app:hunter22@db', encoded: btoa('hunter22') };
    expect(await diffOf({}, data, ['hunter22'])).toContain(
      '+  encoded: ***\n+  size: large\n+  url: postgres://app:***@db',
    );
  });

  test('masks the old value of a secret that Coppice never knew', async () => {
    expect(await diffOf({ password: 'set-by-hand' }, { password: 'hunter22' }, ['hunter22'])).not.toMatch(
      /hand|hunter/,
    );
  });
});

test("secret parameters include a PIN and a sub-installation's own", () => {
  const items = [{ name: 'in', installation: { parameters: { token: 'inner' }, items: [] } }];
  const parameters = { db: { password: 'outer', host: 'db' }, passcode: 123_456, keySize: 2048 };
  const flat = flatten({ name: 'shop', parameters, items }, { parameters: {} }, []);
  expect(secretParameters(flat)).toEqual(['outer', '123456', 'inner']);
});
