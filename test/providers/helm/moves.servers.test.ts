// Objects move at random among two releases and a manifest item, while the worker is killed.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { connect } from '../../../src/client/index.js';
import { startTemporalServer } from '../../../src/worker/embedded/temporal-server.js';
import { createDice } from '../../helpers/chaos/dice.js';
import { startCluster } from '../../helpers/cluster.js';
import { eventually } from '../../helpers/eventually.js';
import {
  configMap,
  helm,
  helmEnvironment,
  helmFolder,
  namesIn,
  namespace,
  release,
  watchDeletions,
} from '../../helpers/helm.js';
import { startWorkerProcess } from '../../helpers/worker-process.js';

const SEEDS = (process.env.MOVES_SEEDS ?? '1,2,3').split(',');
const UPDATES = 3;
const NAMES = [...'abcdefgh'];
const RELEASES = ['one', 'two'];
const HOLDERS = [...RELEASES, 'plain'];

let cluster, server, client, worker, startWorker;
const home = mkdtempSync(join(tmpdir(), 'coppice-test-'));

beforeAll(async () => {
  cluster = await startCluster();
  for (const [name, value] of Object.entries(helmEnvironment(cluster))) vi.stubEnv(name, value);
  vi.stubEnv('PATH', `${await helmFolder(4)}${delimiter}${process.env.PATH}`);
  server = await startTemporalServer();
  const settings = { address: server.address, namespace: 'default' };
  startWorker = () => startWorkerProcess({ ...settings, home }, cluster.kubeconfig);
  worker = startWorker();
  await worker.ready;
  client = await connect(settings);
});

afterAll(async () => {
  await client?.close();
  await worker?.kill();
  await server?.stop();
  await cluster?.stop();
  rmSync(home, { recursive: true, force: true });
});

/** Sync waves give the objects an order without keeping any from being deleted. */
const objectOf = (space, name) =>
  configMap(space, name, { annotations: { 'argocd.argoproj.io/sync-wave': String(NAMES.indexOf(name) % 3) } });

function installationOf(space, holderOf, dice) {
  const objectsOf = (holder) => NAMES.filter((name) => holderOf[name] === holder).map((name) => objectOf(space, name));
  const items = [
    ...RELEASES.map((name) => release(space, name, { objects: objectsOf(name) })),
    { name: 'plain', kubernetes: { objects: objectsOf('plain') } },
  ];
  // Either the giver or the taker of an object may be applied first, or both at once.
  const [first, second] = [dice.pick(items), dice.pick(items)];
  if (first !== second) second.dependsOn = [first.name];
  return { name: space, items };
}

async function liveObjects(space) {
  const { items } = (await cluster.request('GET', `/api/v1/namespaces/${space}/configmaps`)).body;
  return Object.fromEntries(items.map(({ metadata }) => [metadata.name, metadata]));
}

const countRevisions = async (space) =>
  (await cluster.request('GET', `/api/v1/namespaces/${space}/secrets?labelSelector=owner%3Dhelm`)).body.items.length;

/** Kills the worker soon after the run's first Helm revision. Resolves to the run's report, and to whether it had a kill. */
async function withKill(space, dice, start) {
  const revisions = await countRevisions(space);
  let report;
  const ending = start().then(async (run) => (report = await run.wait()));
  while (!report && (await countRevisions(space)) === revisions) await Promise.race([ending, sleep(20)]);
  await sleep(dice.pick([0, 0, 50, 200]));
  const wasKilled = !report;
  if (wasKilled) {
    const dying = worker;
    await dying.ready;
    worker = startWorker();
    await dying.kill();
  }
  return { report: await ending, wasKilled };
}

// The seeds share one worker. Side by side, their kills would end each other's planning twice in a row, which fails a run.
test.for(SEEDS)(
  'no uid changes, nothing leaks, and the plan is what happens (seed %s)',
  { timeout: 600_000 },
  async (seed) => {
    const dice = createDice(`moves ${seed}`);
    const space = `moves-${seed}`;
    await cluster.apply(namespace(space));
    let before = {};
    let holderOf = {};
    let kills = 0;
    for (let update = 0; update <= UPDATES; update++) {
      const next = (name) =>
        update > 0 && dice.chance(0.25)
          ? holderOf[name]
          : dice.pick([...HOLDERS, ...(update > 0 ? [undefined, undefined] : [])]);
      holderOf = Object.fromEntries(NAMES.map((name) => [name, next(name)]));
      const source = { installation: installationOf(space, holderOf, dice) };
      const plan = await client.plan(source, { allowMassDeletion: true });
      const deletions = await watchDeletions(cluster, space);

      const start = () => client.start(source, { allowMassDeletion: true, expectPlan: plan.planId });
      const isCalm = update % 2 === 0;
      const { report, wasKilled = false } = isCalm
        ? { report: await (await start()).wait() }
        : await withKill(space, dice, start);
      kills += Number(wasKilled);
      expect(report.state, JSON.stringify(report)).toBe('succeeded');

      const live = await liveObjects(space);
      expect(Object.keys(live)).toEqual(NAMES.filter((name) => holderOf[name]));
      for (const name of Object.keys(live)) expect(live[name].uid, name).toBe((before[name] ?? live[name]).uid);
      expect(JSON.stringify(live)).not.toMatch(/resource-policy/);
      const waves = plan.waves.map((wave) => wave.map((name) => name.split('/').at(-1)));
      await eventually(() => expect(deletions().toSorted()).toEqual(waves.flat().toSorted()));
      const order = deletions().map((name) => waves.findIndex((wave) => wave.includes(name)));
      expect(order).toEqual(order.toSorted());

      const listed = JSON.parse(await helm('list', '-n', space, '-o', 'json'));
      expect(listed.map(({ name, status }) => [name, status])).toEqual(RELEASES.map((name) => [name, 'deployed']));
      for (const name of RELEASES) {
        const own = NAMES.filter((each) => holderOf[each] === name);
        expect(namesIn(await helm('get', 'manifest', name, '-n', space))).toEqual(own);
        expect(
          Object.keys(live).filter((each) => live[each].annotations['meta.helm.sh/release-name'] === name),
        ).toEqual(own);
      }
      before = live;
    }
    await helm('uninstall', ...RELEASES, '-n', space);
    expect(Object.keys(await liveObjects(space))).toEqual(NAMES.filter((name) => holderOf[name] === 'plain'));
    expect(kills).toBeGreaterThan(0);
  },
);
