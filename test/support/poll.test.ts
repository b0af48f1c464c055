import { expect, test } from 'vitest';
import { poll } from '../../src/support/index.js';

test('polling ends with the first answer, even a zero', async () => {
  const answers = [false, undefined, 0, 1];
  expect(await poll(() => answers.shift(), { everyMs: 1 })).toBe(0);
});

test('polling checks once even without patience', async () => {
  expect(await poll(() => 'now', { everyMs: 1, patienceMs: 0 })).toBe('now');
  expect(await poll(() => false, { everyMs: 1, patienceMs: 5 })).toBeUndefined();
});

test('a signal ends the pause', async () => {
  await expect(poll(() => false, { everyMs: 60_000, signal: AbortSignal.timeout(5) })).rejects.toThrow('timeout');
});
