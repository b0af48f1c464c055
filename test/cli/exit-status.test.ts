import { expect, test } from 'vitest';
import { neverBegan } from '../../src/cli/runs/exit-status.js';
import { emptyReport } from '../../src/model/run/report.js';

test.for([
  [{ state: 'failed', reason: 'the cluster cannot be reached' }, true],
  [{ state: 'failed', planId: 'other', problems: [{ message: 'not the expected plan' }] }, true],
  [{ state: 'failed', planId: 'made' }, false],
  [{ state: 'queued' }, false],
])('whether a detached start that has come to %j has failed: %s', ([fields, expected]) => {
  expect(neverBegan({ ...emptyReport('shop', 'id', 'apply'), ...fields })).toBe(expected);
});
