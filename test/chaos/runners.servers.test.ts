import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { createDice } from '../helpers/chaos/dice.js';
import { nextGraph, thingsOf } from '../helpers/chaos/graphs.js';
import { createJournal } from '../helpers/chaos/journal.js';
import { isShared, violationsIn } from '../helpers/chaos/oracle.js';
import { startCluster } from '../helpers/cluster.js';
import { namespace } from '../helpers/helm.js';
import { createRunners } from '../helpers/runners.js';

const SEED = process.env.CHAOS_SEED ?? '1';
// Each kill costs the next job half a minute, for which it waits for the turn.
const KILLS = Number(process.env.CHAOS_RUNNER_KILLS ?? 3);
const INSTALLATIONS = ['left', 'right'];
const CONVERGING_ROUNDS = 3;

it(`keeps every rule through ${KILLS} killed runners`, { timeout: 300_000 + KILLS * 120_000 }, async (context) => {
  const began = Date.now();
  const cluster = await startCluster({ controllers: [] });
  const runners = createRunners({ KUBECONFIG: cluster.kubeconfig, COPPICE_STATE_NAMESPACE: 'state' });
  context.onTestFinished(() => runners.close().finally(cluster.stop));
  await cluster.apply(namespace('state'));
  const journal = createJournal(runners.folder);
  const graphs = Object.fromEntries(INSTALLATIONS.map((name) => [name, {}]));
  const count = { jobs: 0, kills: 0, waits: 0 };

  function apply(name) {
    const items = Object.entries(graphs[name]).map(([thing, declared]) => ({
      ...journal.item('command', thing, declared),
      id: isShared(thing) ? thing : undefined,
    }));
    journal.write({ event: 'update', installation: name, graph: graphs[name] });
    const file = runners.write(`${++count.jobs}.json`, { name, items });
    return runners.start(['apply', '--yes', '--allow-mass-deletion', '--attempts', '1', '-f', file]);
  }

  /** Resolves once the job has the turn and its steps have written this many lines, or it has ended. */
  async function untilAtWork(job, lines) {
    let hasEnded = false;
    void job.ended.then(() => {
      hasEnded = true;
    });
    const lease = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { namespace: 'state', name: 'coppice-state' },
    };
    const hasTurn = async () => (await cluster.get(lease))?.spec.holderIdentity?.startsWith(job.name);
    while (!hasEnded && !(await hasTurn())) await sleep(100);
    for (const enough = journal.read().length + lines; !hasEnded && journal.read().length < enough; ) await sleep(20);
    return !hasEnded;
  }

  // Both pipelines pick either installation, so their jobs race for the turn and for the same things.
  async function pipeline(dice) {
    for (let round = 0; count.kills < KILLS; round++) {
      const name = dice.pick(INSTALLATIONS);
      graphs[name] = nextGraph(dice, thingsOf(name), graphs[name], `${count.jobs}`);
      for (const thing of thingsOf(name)) if (dice.chance(0.15)) journal.setFate('delete', thing, 'fail once');
      const job = apply(name);
      // The first job of a pipeline has nothing to delete yet.
      const isDoomed = round > 0 && dice.chance(0.7);
      if (isDoomed && (await untilAtWork(job, dice.between(0, 20))) && count.kills < KILLS) {
        count.kills++;
        await job.kill();
        continue;
      }
      const { json, stderr } = await job.ended;
      expect(json.problems, stderr).toEqual([]);
      expect(json.error).toBeUndefined();
      if (stderr.includes('Waiting for')) count.waits++;
    }
  }
  await Promise.all([0, 1].map((index) => pipeline(createDice(`${SEED} pipeline ${index}`))));

  for (const thing of INSTALLATIONS.flatMap(thingsOf)) journal.mend(thing);
  // It takes more than one round if a shared thing is still the other installation's to finish deleting.
  let unsettled = INSTALLATIONS;
  for (let round = 0; round < CONVERGING_ROUNDS && unsettled.length > 0; round++) {
    const jobs = await Promise.all(unsettled.map((name) => apply(name).ended));
    unsettled = unsettled.filter((_, index) => jobs[index].json.state !== 'succeeded');
  }
  expect(unsettled).toEqual([]);
  for (const name of INSTALLATIONS) {
    const { items } = (await runners.job(['graph', name])).json;
    const inventory = items.map((item) => (item.dirty ? `${item.name} (dirty)` : item.name)).sort();
    journal.write({ event: 'settled', installation: name, graph: graphs[name], inventory });
  }
  expect((await runners.job(['store', 'verify'])).json.differences).toEqual([]);

  for (const name of INSTALLATIONS) journal.write({ event: 'update', installation: name, graph: {} });
  const destroyed = await Promise.all(INSTALLATIONS.map((name) => runners.job(['destroy', name, '--yes'])));
  expect(destroyed.map(({ json }) => json.state)).toEqual(['succeeded', 'succeeded']);
  journal.write({ event: 'ended' });
  expect(violationsIn(journal.read())).toEqual([]);
  const attempts = journal.read().filter(({ event }) => event === 'begin').length;
  console.log({ seconds: Math.round((Date.now() - began) / 1000), ...count, attempts });
});
