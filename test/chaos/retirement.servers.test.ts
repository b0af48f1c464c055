// Drops, returns, rollbacks, destroys, expiries and kills in a seeded order, on real volumes and each kind of store.
import { hash, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterAll, beforeAll, it } from 'vitest';
import { createCli } from '../helpers/cli.js';
import { startCluster } from '../helpers/cluster.js';
import { chartText, helmEnvironment, helmFolder, revisionsOf, writeFiles } from '../helpers/helm.js';
import { namespace, objectsIn } from '../helpers/kubernetes-objects.js';
import { startPostgres } from '../helpers/postgres.js';
import { stacksOf } from '../helpers/runners.js';
import { claim, GENERATED_LOGIN, makeVolume, WITH_VOLUMES } from '../helpers/volumes.js';

const SEED = Number(process.env.CHAOS_SEED ?? 23);
const PERIODS = { '1h': 3_600_000, '1s': 1000 };
const THINGS = ['db', 'files'];

/** Each is followed by a way back. `on` has the things that stay declared. */
const DROPS = [
  { on: ['files'], grace: '1h', back: 'rollback' },
  { on: [], grace: '1h', back: 'apply', isKilled: true },
  { on: ['db'], grace: '1s', back: 'rollback' },
  { destroy: true, on: [], grace: '1h', back: 'rollback' },
];

let cluster;
let postgres;
beforeAll(async () => {
  [cluster, postgres] = await Promise.all([startCluster({ controllers: WITH_VOLUMES }), startPostgres()]);
  await cluster.apply(namespace('state'));
});
afterAll(() => Promise.all([cluster?.stop(), postgres?.stop()]));

const STORES = {
  sqlite: async () => ({}),
  postgres: async () => ({ COPPICE_DATABASE_URL: await postgres.newDatabase() }),
  cluster: async () => ({ COPPICE_STATE_NAMESPACE: 'state' }),
};

it.concurrent.for(Object.keys(STORES))(
  'keeps data for its period and no longer, in %s',
  { timeout: 400_000 },
  async (name, test) => {
    const { expect, onTestFinished } = test;
    const PATH = `${await helmFolder(4)}${delimiter}${process.env.PATH}`;
    const cli = createCli({ ...helmEnvironment(cluster), PATH, ...(await STORES[name]()) });
    const killStack = () => stacksOf(cli.environment.COPPICE_HOME).map((pid) => process.kill(pid, 'SIGKILL'));
    onTestFinished(() => Promise.all([killStack(), cli.close()]));
    const its = objectsIn(name);
    await cluster.apply(its.namespace);
    writeFiles(join(cli.folder, 'chart'), chartText('any', {}, { 'templates/login.yaml': GENERATED_LOGIN }));
    cli.write('shop.yaml', {
      name,
      parameters: { db: true, files: true },
      items: [
        {
          name: 'db',
          when: 'db',
          helm: { chart: './chart', namespace: name, values: { objects: [claim(name, 'db')] } },
        },
        { name: 'files', when: 'files', kubernetes: { objects: [claim(name, 'files')] } },
      ],
    });
    const applying = (on) => [
      ...['apply', '-f', 'shop.yaml', '--no-wait', '--allow-mass-deletion'],
      ...THINGS.flatMap((thing) => ['--set', `${thing}=${on.includes(thing)}`]),
    ];

    /** By thing: its volume, what identifies its data, and the earliest time at which that may go. */
    const known = new Map();
    const volumes = [];
    const fingerprint = async (thing, { folder }) => [
      (await cluster.get(claim(name, thing)))?.metadata.uid,
      hash('sha256', readFileSync(join(folder, 'data'))),
      thing === 'db' && (await cluster.get(its.secret('login')))?.data.password,
    ];
    async function run(args) {
      const { exitCode, all } = await cli.run([...args, '--yes']);
      expect(exitCode, all).toBe(0);
      for (const [thing, { volume, print, mayGoAt }] of known) {
        const uid = (await cluster.get(claim(name, thing)))?.metadata.uid;
        if (uid !== print[0] && Date.now() >= mayGoAt) known.delete(thing);
        else expect(await fingerprint(thing, volume), `${thing} after ${args.join(' ')}`).toEqual(print);
      }
    }
    async function bringBack(args) {
      await run(args);
      for (const thing of THINGS) {
        if (!known.has(thing)) {
          const volume = await makeVolume(cluster, name, thing, test);
          await expect.poll(volume.isBound).toBe(true);
          writeFileSync(join(volume.folder, 'data'), randomBytes(1024));
          known.set(thing, { volume, print: await fingerprint(thing, volume) });
          volumes.push(volume);
        }
        known.get(thing).mayGoAt = Number.POSITIVE_INFINITY;
      }
      expect((await cli.json(['status', name])).json.retired).toEqual([]);
    }
    async function drop({ destroy, on, grace, isKilled }, killAfterMs) {
      const dropped = THINGS.filter((thing) => !on.includes(thing));
      for (const thing of dropped) known.get(thing).mayGoAt = Date.now() + PERIODS[grace];
      const args = [...(destroy ? ['destroy', name] : applying(on)), '--grace', grace];
      if (isKilled) {
        const { child, sees } = cli.start([...args, '--yes']);
        await sees('Retired');
        await sleep(killAfterMs);
        killStack();
        child.kill('SIGKILL');
      }
      await run(args);
      if (grace === '1s') await sleep(PERIODS[grace]);
      await run(['expire']);
      expect(dropped.filter((thing) => known.has(thing))).toEqual(grace === '1s' ? [] : dropped);
    }

    const seed = SEED + Object.keys(STORES).indexOf(name);
    const script = fc.tuple(fc.shuffledSubarray(DROPS, { minLength: DROPS.length }), fc.nat(300));
    const [[drops, killAfterMs]] = fc.sample(script, { seed, numRuns: 1 });
    await bringBack(applying(THINGS));
    for (const each of drops) {
      await drop(each, killAfterMs);
      await bringBack(each.back === 'apply' ? applying(THINGS) : ['rollback', name]);
    }
    await drop({ destroy: true, on: [], grace: '1s' });
    await expect.poll(() => volumes.filter(({ exists }) => exists())).toEqual([]);
    expect([await cluster.exists(its.secret('login')), await revisionsOf(cluster, name, 'db')]).toEqual([false, []]);
    expect((await cli.run(['list'])).stdout).toContain('No installations');
  },
);
