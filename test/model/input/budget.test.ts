import { expect, test } from 'vitest';
import { flatten, substituteImports } from '../../../src/model/input/index.js';

const BIG = 'x'.repeat(100_000);
const USE = '${{ parameters.big }}';
const many = (count, make) => Array.from({ length: count }, (_, index) => make(`i${index}`));
const problemsOf = (parameters, items) => flatten({ name: 'a', parameters, items }, { parameters: {} }, ['t']).problems;

test.for([
  ['in one text', { big: BIG }, [{ name: 'a', t: USE.repeat(40_000) }]],
  ['over many items', { big: BIG }, many(1000, (name) => ({ name, t: USE }))],
  ['as a whole list', { big: many(30_000, () => ({})) }, many(1000, (name) => ({ name, t: USE }))],
  [
    'by inheritance',
    Object.fromEntries(many(1000, (name) => [name, 0])),
    many(20_000, (name) => ({ name, installation: { items: [] } })),
  ],
])('a parameter that is repeated %s is refused once', ([, parameters, items]) => {
  expect(problemsOf(parameters, items)).toMatchObject([{ message: expect.stringContaining('over 64 MiB, the limit') }]);
});

test('a large parameter may be used often', () => {
  expect(
    problemsOf(
      { big: BIG },
      many(500, (name) => ({ name, t: USE })),
    ),
  ).toEqual([]);
});

test('an import that is repeated too often is refused', () => {
  expect(() => substituteImports('${{ imports.big }}'.repeat(1000), { big: BIG })).toThrow('over 64 MiB');
});

test('a text that is full of bad placeholders gives a limited number of problems', () => {
  expect(problemsOf({}, [{ name: 'a', t: USE.repeat(10_000) }])).toHaveLength(101);
});
