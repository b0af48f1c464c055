import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

const NOTICES = ['run.started', 'run.succeeded', 'run.started', 'wave.finished', 'wave.finished', 'run.succeeded'];

/**
 * Takes `count` installations from a -> b -> c to {b, d}, all at once, and checks that nothing is lost: not a step, an
 * item or a notification. Gives the seconds until the last update had ended, and until the last notification was in.
 */
export async function updateMany({ client, item, journal, receiver, coppice }, count) {
  const names = Array.from({ length: count }, (_, index) => `many-${index}`);
  const applyAll = (items) =>
    Promise.all(names.map(async (name) => (await client.start({ installation: { name, items } })).wait()));
  await applyAll([item('a', ['b']), item('b', ['c']), item('c')]);

  const began = performance.now();
  const seconds = () => (performance.now() - began) / 1000;
  const reports = await applyAll([item('b'), item('d')]);
  const updated = seconds();
  const heard = () => receiver.events().filter(({ subject }) => subject.startsWith('many-')).length;
  while (heard() < count * NOTICES.length && seconds() < updated + 120) await sleep(250);
  const notified = seconds();

  const steps = journal();
  const events = receiver.events();
  const stored = new Map((await client.list()).map(({ installation, items }) => [installation, items]));
  for (const [index, name] of names.entries()) {
    assert.deepEqual([reports[index].state, reports[index].deleted, stored.get(name)], ['succeeded', ['a', 'c'], 2]);
    const own = steps.filter((step) => step.installation === name).map((step) => `${step.verb} ${step.name}`);
    // A step may run twice, but never out of turn.
    assert.deepEqual([...new Set(own)].slice(3), ['applied d', 'going a', 'gone a', 'going c', 'gone c']);
    assert.ok(own.lastIndexOf('gone a') < own.indexOf('going c'));
    const types = events.filter(({ subject }) => subject === name).map(({ type }) => type.replace('coppice.', ''));
    assert.deepEqual(types, NOTICES);
  }
  assert.equal((await coppice(['store', 'verify'])).exitCode, 0);
  return { updated, notified };
}
