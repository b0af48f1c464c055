import { expect, test } from 'vitest';
import { checkPauseMs } from '../../src/activities/watches.js';

function checksWithin(ms) {
  let checks = 1;
  for (let elapsed = checkPauseMs(1); elapsed < ms; elapsed += checkPauseMs(checks)) checks++;
  return checks;
}

test('a stuck run is checked within seconds at first, and about 300 times a day', () => {
  expect([10_000, 86_400_000].map(checksWithin)).toEqual([5, 308]);
  expect(checkPauseMs(100_000)).toBe(300_000);
});
