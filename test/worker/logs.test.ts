import { Runtime } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { adaptProviders } from '../../src/providers/contract/index.js';
import { logTrace, workerLogger } from '../../src/worker/logs.js';
import '../helpers/temporal-runtime.js';

test("a program that has set up the SDK keeps its logger after its last worker has ended the SDK's runtime", async () => {
  const { logger } = Runtime.defaultOptions;
  await Runtime.instance().shutdown();
  workerLogger();
  expect(Runtime.defaultOptions.logger).toBe(logger);
});

test("a provider's stack trace is logged without its message, which may have a secret", async () => {
  const lines = [];
  const logger = { log: (level, _, fields) => lines.push({ level, ...fields }) };
  async function callTheCloud() {
    throw new Error('wrong password s3cret\n    at s3cret (a.js:1:1)');
  }
  const provider = { type: 'bucket', schema: z.any(), apply: callTheCloud, delete: callTheCloud };
  const providers = adaptProviders([provider], (error) => logTrace(logger, error, true));
  await expect(providers.get('bucket').apply({ name: 'data' })).rejects.toThrow('wrong password');
  expect(lines).toMatchObject([{ level: 'WARN', provider: 'bucket', item: 'data' }]);
  expect(lines[0].stack[0]).toMatch(/logs\.test\.ts:\d+/);
  expect(JSON.stringify(lines)).not.toContain('s3cret');
});
