import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

const NOTICES = ['run.started', 'run.succeeded', 'run.started', 'wave.finished', 'wave.finished', 'run.succeeded'];
const NOTICE_PATIENCE_MS = 120_000;

let sets = 0;

/** Installs `count` installations as a -> b -> c, all at once. `update` takes them to {b, d} in the same way. */
export async function installMany({ client, item, journal, receiver, coppice }, count) {
  const prefix = `many${++sets}-`;
  const names = Array.from({ length: count }, (_, index) => `${prefix}${index}`);
  const applyAll = (items) =>
    Promise.all(names.map(async (name) => (await client.start({ installation: { name, items } })).wait()));
  async function awaitNotices(each) {
    const heard = () => receiver.requests.filter(({ path, body }) => path === '/webhook' && body.includes(prefix));
    const hasAll = () => new Set(heard().map(({ headers }) => headers['webhook-id'])).size >= count * each;
    for (const until = Date.now() + NOTICE_PATIENCE_MS; !hasAll() && Date.now() < until; ) await sleep(250);
  }
  await applyAll([item('a', ['b']), item('b', ['c']), item('c')]);
  await awaitNotices(2);

  let reports;
  return {
    async update() {
      reports = await applyAll([item('b'), item('d')]);
    },
    notified: () => awaitNotices(NOTICES.length),
    /** Gives one error for each installation that has lost a step, an item or a notification. */
    async losses() {
      assert.equal((await coppice(['store', 'verify'])).exitCode, 0);
      const [steps, events] = [journal(), receiver.events()];
      const stored = new Map((await client.list()).map(({ installation, items }) => [installation, items]));
      const check = async (name, index) => {
        const { state, reason, deleted } = reports[index];
        assert.deepEqual([state, reason, deleted, stored.get(name)], ['succeeded', undefined, ['a', 'c'], 2]);
        const own = steps.filter((step) => step.installation === name).map((step) => `${step.verb} ${step.name}`);
        // A step may run twice, but never out of turn.
        assert.deepEqual([...new Set(own)].slice(3), ['applied d', 'going a', 'gone a', 'going c', 'gone c']);
        assert.ok(own.lastIndexOf('gone a') < own.indexOf('going c'));
        const types = events.filter(({ subject }) => subject === name).map(({ type }) => type.replace('coppice.', ''));
        assert.deepEqual(types, NOTICES);
      };
      return (await Promise.allSettled(names.map(check))).flatMap(({ reason }) => reason ?? []);
    },
  };
}
