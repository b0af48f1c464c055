import { expect, test } from 'vitest';
import { remediesFor } from '../../../src/model/run/index.js';

const commandsFor = (reason, phase?) =>
  remediesFor({ item: 'a', reason, blocks: [] }, phase).map(({ signal, flags }) => [signal, ...flags].join(' '));

test.for([
  ['./db.sh exited with status 1', ['resume', 'resume --spec FILE', 'skip']],
  ['it is forbidden to delete it', ['resume', 'skip']],
  [
    'timed out after 5m: it is terminating and waits for finalizer a.test/x; finalizer b',
    ['resume --remove-finalizer a.test/x', 'resume --remove-finalizer b', 'resume', 'skip'],
  ],
  ['it is terminating and waits for finalizer kubernetes.io/pvc-protection (a Pod still uses it)', ['resume', 'skip']],
])('the remedies for "%s"', ([reason, commands]) => expect(commandsFor(reason)).toEqual(commands));

test("a waiting apply is offered no finalizer, since that would be another thing's", () => {
  expect(commandsFor('its Namespace a: it is terminating and waits for finalizer x', 'apply')).toEqual([
    'resume',
    'skip',
  ]);
});

test('skip is not offered where it would be refused', () => {
  const entry = { item: 'a', reason: 'its apply is still running', blocks: [], unskippable: true };
  expect(remediesFor(entry, 'apply').map(({ signal }) => signal)).toEqual(['resume']);
});
