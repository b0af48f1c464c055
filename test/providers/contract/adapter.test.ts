import { expect, test } from 'vitest';
import { z } from 'zod';
import { isPermanent, PermanentError } from '../../../src/model/core/index.js';
import { adaptProviders, ProviderError } from '../../../src/providers/contract/index.js';

const adapted = (members) =>
  adaptProviders([{ type: 'db', schema: z.any(), apply() {}, delete() {}, ...members }]).get('db');
const throwing = (thrown) => () => {
  throw thrown;
};

test.for([
  ['apply', new Error('it is busy'), 'it is busy', false],
  ['delete', new PermanentError('it is locked'), 'it is locked', true],
  ['apply', new TypeError('fetch failed'), "the db provider's apply failed: TypeError: fetch failed", false],
  ['apply', undefined, "the db provider's apply failed: undefined", false],
  ['delete', Object.create(null), "the db provider's delete failed: [Object: null prototype] {}", false],
  ['diff', new Error('no answer'), `item "main": the db provider's diff failed: no answer`, false],
])('what %s throws names the provider and the item (%o)', async ([member, thrown, message, permanent]) => {
  const error = await adapted({ [member]: throwing(thrown) })
    [member]({ name: 'main' })
    .catch((error) => error);
  expect(error).toMatchObject({ message, provider: 'db', item: 'main' });
  expect(isPermanent(error)).toBe(permanent);
});

test('a function of the spec alone would throw again, so its error is permanent', () => {
  const { essence } = adapted({ essence: throwing('oops') });
  expect(() => ProviderError.naming('main', () => essence({}))).toThrow(
    expect.objectContaining({ name: 'PermanentError', message: `item "main": the db provider's essence failed: oops` }),
  );
});

test.for([
  ['a uid with NUL', { uid: 'a\0' }],
  ['a uid with half a surrogate pair', { uid: '\ud800' }],
  ['a handle that is not JSON', { handle: 1n }],
])('%s is refused before it reaches the store', async ([, result]) => {
  const error = await adapted({ apply: () => result })
    .apply({ name: 'main' })
    .catch((error) => error);
  expect(error).toMatchObject({ name: 'PermanentError', message: expect.stringContaining('apply returned') });
});
