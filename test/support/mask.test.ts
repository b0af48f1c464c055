import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formsOf, mask, maskerOf } from '../../src/support/index.js';

const textOf = (maxLength) => fc.string({ unit: fc.constantFrom(...'aab "\n'), maxLength, size: 'max' });

test('a masker gives what replacing every form of every secret gives', () => {
  const property = fc.property(fc.array(textOf(8)), fc.array(textOf(6)), (secrets, fillers) => {
    const text = fillers.map((filler, index) => filler + (secrets[index] ?? '')).join('');
    expect(maskerOf(secrets)(text)).toBe(mask(text, new Set(secrets.flatMap(formsOf))));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('a masker finds one secret among many that begin alike', () => {
  const masker = maskerOf(Array.from({ length: 5000 }, (_, index) => `password-${index}-end`));
  expect(masker('a password-4321-end, and password-5000-end')).toBe('a ***, and password-5000-end');
});
