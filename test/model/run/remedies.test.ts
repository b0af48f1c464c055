import { expect, test } from 'vitest';
import { publicCause } from '../../../src/activities/steps/reasons.js';
import { causeOf, withCause } from '../../../src/model/core/index.js';
import { readNews, remediesFor } from '../../../src/model/run/index.js';

const commandsFor = (entry, phase?) =>
  remediesFor({ item: 'a', blocks: [], ...entry }, phase).map(({ signal, flags }) => [signal, ...flags].join(' '));
const terminating = (...finalizers) => ({ kind: 'terminating', finalizers });

test.for([
  [undefined, ['resume', 'resume --spec FILE', 'skip']],
  [{ kind: 'refused', status: 403 }, ['resume', 'skip']],
  [{ kind: 'refused', status: 401 }, ['resume', 'resume --spec FILE', 'skip']],
  [
    terminating({ name: 'a.test/x' }, { name: 'b' }),
    ['resume', 'resume --remove-finalizer a.test/x', 'resume --remove-finalizer b', 'skip'],
  ],
  [terminating({ name: 'kubernetes.io/pvc-protection', isBuiltIn: true }), ['resume', 'skip']],
  [terminating({ name: '[a](b)' }), ['resume', 'skip']],
  [{ kind: 'hook-failed', hook: 'Job/a/b', isOptional: true }, ['resume', 'resume --no-hooks', 'skip']],
  [{ kind: 'hook-failed', hook: 'Job/a/b' }, ['resume', 'skip']],
])('the remedies for %j', ([cause, commands]) => expect(commandsFor({ cause })).toEqual(commands));

test("a program's words choose no remedy", () => {
  const reason = './db.sh exited with status 1: forbidden, see finalizer x';
  expect(commandsFor({ reason })).toEqual(['resume', 'resume --spec FILE', 'skip']);
});

test("a waiting apply is offered no finalizer, since that would be another thing's", () => {
  expect(commandsFor({ cause: terminating({ name: 'x' }) }, 'apply')).toEqual(['resume', 'skip']);
});

test('an error has its own cause, or else that of the error that it wraps', () => {
  const refused = withCause(new Error('no'), { kind: 'refused', status: 403 });
  expect(causeOf(new Error('wrapped', { cause: refused }))).toEqual({ kind: 'refused', status: 403 });
  const hook = withCause(new Error('wrapped', { cause: refused }), { kind: 'hook-failed', hook: 'a' });
  expect(causeOf(hook)?.kind).toBe('hook-failed');
  expect(causeOf('text')).toBeUndefined();
});

test('a cause that is malformed or has a secret reaches no workflow', () => {
  const [sound, malformed] = [terminating({ name: 'a.test/hunter22' }), terminating(null)];
  expect([publicCause(sound, []), publicCause(sound, ['hunter22'])]).toEqual([sound, undefined]);
  expect(publicCause(malformed, [])).toBeUndefined();
  expect(readNews({ waits: { steps: [{ node: 0, reason: '', cause: malformed }] } })).toEqual({});
});

test('skip is not offered where it would be refused', () => {
  const entry = { item: 'a', reason: 'its apply is still running', blocks: [], unskippable: true };
  expect(remediesFor(entry, 'apply').map(({ signal }) => signal)).toEqual(['resume']);
});
