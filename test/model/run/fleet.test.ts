import fc from 'fast-check';
import { expect, test } from 'vitest';
import { driftOf, hasNewDrift, indexed, pageOf } from '../../../src/model/run/index.js';

test('pages of any size give each installation that passes the filter once, in order', () => {
  const fleet = fc.uniqueArray(fc.stringMatching(/^[A-Za-z][\w.-]{0,3}$/), { maxLength: 30 });
  const pagesAreWhole = (names, limit) => {
    const all = names.map((installation, index) => ({ installation, labels: index % 3 ? { v: '2' } : undefined }));
    const seen = [];
    const next = () => pageOf(all, { labels: { v: '2' }, limit, after: seen.at(-1) });
    for (let page = next(); page.length > 0; page = next()) seen.push(...page.map(({ installation }) => installation));
    expect(seen).toEqual(names.filter((_, index) => index % 3).sort());
  };
  fc.assert(fc.property(fleet, fc.integer({ min: 1, max: 8 }), pagesAreWhole), { seed: 25 });
});

test.each([
  ['nothing, then nothing', [], [], false],
  ['nothing, then a', [], ['a'], true],
  ['a, then a', ['a'], ['a'], false],
  ['a and b, then b', ['a', 'b'], ['b'], false],
  ['a, then b', ['a'], ['b'], true],
])('whether drift is new: %s', (_, last, now, isNew) => {
  expect(hasNewDrift(driftOf(last, ''), driftOf(now, ''))).toBe(isNew);
});

test("search attributes stay within Temporal's 2 KB, however long their sources", () => {
  const labels = Object.fromEntries(Array.from({ length: 100 }, (_, key) => [`key-${key}`, 'v'.repeat(100)]));
  for (const value of Object.values(indexed({ labels, reason: '😀\0'.repeat(1000), sender: '😀'.repeat(1000) }))) {
    expect(value.length).toBeGreaterThan(0);
    expect(Buffer.byteLength(JSON.stringify(value))).toBeLessThan(2000);
  }
});
