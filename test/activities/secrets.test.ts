import { afterEach, expect, test, vi } from 'vitest';
import { withSecrets } from '../../src/activities/steps/secrets.js';
import { kubernetesHooks } from '../../src/providers/kubernetes/hooks/provider.js';

afterEach(() => vi.unstubAllEnvs());

const hook = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'h' }, data: { k: '${{ secrets.TOKEN }}' } };
function valuesToDelete(moment, token) {
  vi.stubEnv('COPPICE_SECRET_TOKEN', token);
  return withSecrets({}, { secrets: ['TOKEN'], state: 'deleting' }, kubernetesHooks, { moment, hooks: [hook] });
}

test.each(['pre-delete', 'post-delete'])('a %s hook needs its secret', (moment) => {
  expect(() => valuesToDelete(moment, '')).toThrow(/the secret TOKEN is missing or empty; give the worker/);
  expect(Object.values(valuesToDelete(moment, 'value'))).toEqual(['value']);
});

test('an apply hook is removed without its secret', () => {
  expect(valuesToDelete('pre-apply', '')).toEqual({});
});
