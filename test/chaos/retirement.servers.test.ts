// Drops, returns, rollbacks, destroys, expiries and kills in a seeded order, on real volumes and each kind of store.
import { hash, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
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
import { claim, GENERATED_LOGIN, makeVolume, statefulSet, WITH_VOLUMES } from '../helpers/volumes.js';

const SEED = Number(process.env.CHAOS_SEED ?? 23);
const ROUNDS = Number(process.env.GRACE_ROUNDS ?? 1);
const PERIODS = { '1h': 3_600_000, '1s': 1000 };
/** By thing, its claim: in a release with a password, in a manifest, and made by a StatefulSet. */
const CLAIMS = { db: 'db', files: 'files', queue: 'data-queue-0' };
const THINGS = Object.keys(CLAIMS);
const KINDS = ['drop', 'drop', 'return', 'rollback', 'destroy', 'expire'];

/** A round has each kind of step, in any order, and one of them is killed. */
const round = fc
  .record({
    kinds: fc.shuffledSubarray(KINDS, { minLength: KINDS.length }),
    choices: fc.array(
      fc.record({
        things: fc.subarray(THINGS, { minLength: 1 }),
        grace: fc.constantFrom('1h', '1h', '1s'),
        pick: fc.nat(999),
      }),
      { minLength: KINDS.length, maxLength: KINDS.length },
    ),
    killed: fc.nat(KINDS.length - 1),
  })
  .map(({ kinds, choices, killed }) =>
    kinds.map((kind, index) => ({ kind, ...choices[index], isKilled: index === killed })),
  );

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

function writeInput(cli, name) {
  writeFiles(join(cli.folder, 'chart'), chartText('any', {}, { 'templates/login.yaml': GENERATED_LOGIN }));
  const items = [
    { name: 'db', helm: { chart: './chart', namespace: name, values: { objects: [claim(name, 'db')] } } },
    { name: 'files', kubernetes: { objects: [claim(name, 'files')] } },
    { name: 'queue', kubernetes: { objects: [statefulSet(name, 'queue', { whenDeleted: 'Delete' })] } },
  ];
  const parameters = Object.fromEntries(THINGS.map((thing) => [thing, true]));
  cli.write('shop.yaml', { name, parameters, items: items.map((item) => ({ ...item, when: item.name })) });
}

it.concurrent.for(Object.keys(STORES))(
  'keeps data for its period and no longer, in %s',
  { timeout: 200_000 * (ROUNDS + 1) },
  async (name, test) => {
    const { expect, onTestFinished } = test;
    const PATH = `${await helmFolder(4)}${delimiter}${process.env.PATH}`;
    const cli = createCli({ ...helmEnvironment(cluster), PATH, ...(await STORES[name]()) });
    const killStack = () => stacksOf(cli.environment.COPPICE_HOME).map((pid) => process.kill(pid, 'SIGKILL'));
    onTestFinished(() => Promise.all([killStack(), cli.close()]));
    const its = objectsIn(name);
    await cluster.apply(its.namespace);
    writeInput(cli, name);

    /** By thing: its volume, what identifies its data, the earliest time at which that may go, and its recorded date. */
    const known = new Map();
    const [volumes, revisions, log] = [[], [], []];
    let declared = THINGS;
    const story = (text) => [text, `with CHAOS_SEED=${SEED}, after:`, ...log].join('\n');
    const uidOf = async (thing) => (await cluster.get(claim(name, CLAIMS[thing])))?.metadata.uid;
    const fingerprint = async (thing, { folder }) => ({
      uid: await uidOf(thing),
      checksum: existsSync(join(folder, 'data')) && hash('sha256', readFileSync(join(folder, 'data'))),
      password: thing === 'db' && (await cluster.get(its.secret('login')))?.data.password,
    });

    /** `on` is what the command leaves declared. An expiry has none. */
    function commandOf({ kind, things, grace, pick }) {
      if (kind === 'expire') return { args: ['expire', ...(pick % 3 === 0 ? ['--now'] : [])] };
      if (kind === 'destroy') return { on: [], grace, args: ['destroy', name, '--ignore-missing', '--grace', grace] };
      const options = ['--allow-mass-deletion', '--grace', grace];
      if (kind === 'rollback') {
        const { number, on } = revisions[pick % revisions.length];
        return { on, grace, args: ['rollback', name, '--to', `${number}`, ...options] };
      }
      const on = THINGS.filter((thing) => (things.includes(thing) ? kind === 'return' : declared.includes(thing)));
      const settings = THINGS.flatMap((thing) => ['--set', `${thing}=${on.includes(thing)}`]);
      return { on, grace, args: ['apply', '-f', 'shop.yaml', '--no-wait', ...settings, ...options] };
    }

    /** Notes what the command may do, before it starts, since it may be killed and still be carried out. */
    function allow({ on, grace, args }) {
      for (const [thing, data] of known) {
        const mayGoAt = Date.now() + (PERIODS[grace] ?? 0);
        if (on?.includes(thing)) data.until = undefined;
        else if (on ? !data.until : args.includes('--now') && !declared.includes(thing))
          data.mayGoAt = Math.min(data.mayGoAt, mayGoAt);
      }
    }

    async function kill(command, afterMs) {
      log.push(`${command.args.join(' ')}, killed ${afterMs} ms after its plan`);
      allow(command);
      const { child, sees } = cli.start([...command.args, '--yes']);
      // An expiry may find nothing due, and end with no plan.
      await sees('Plan').catch(() => {});
      await sleep(afterMs);
      killStack();
      child.kill('SIGKILL');
    }

    async function run(command) {
      const { on, args } = command;
      log.push(args.join(' '));
      allow(command);
      const began = Date.now();
      const { exitCode, stderr, json } = await cli.json([...args, '--yes']);
      expect(exitCode, story(`${stderr}\n${JSON.stringify(json)}`)).toBe(0);
      declared = on ?? declared;
      if (args[0] === 'apply') revisions.push({ number: json.revision, on });
      for (const [thing, data] of known) {
        const print = await fingerprint(thing, data.volume);
        if (Date.now() < data.mayGoAt) expect(print, story(`${thing} has gone early`)).toEqual(data.print);
        if (print.uid !== data.print.uid) known.delete(thing);
        else if (declared.includes(thing)) Object.assign(data, { print, mayGoAt: Number.POSITIVE_INFINITY });
        else if (on) noteRetired(thing, json.retired);
        else expect(!args.includes('--now') && data.until > began, story(`${thing} is overdue`)).toBe(true);
      }
      for (const thing of declared.filter((each) => !known.has(each))) await fill(thing);
      if (declared.length === THINGS.length) expect(json.retired ?? [], story('all is declared')).toEqual([]);
    }

    function noteRetired(thing, retired) {
      const data = known.get(thing);
      const until = Date.parse(retired.find(({ item }) => item.endsWith(`Claim/${name}/${CLAIMS[thing]}`))?.until);
      expect(until, story(`the date of ${thing}`)).toBeGreaterThanOrEqual(data.mayGoAt);
      expect(until, story(`the date of ${thing}`)).toBeLessThanOrEqual(data.until ?? Date.now() + PERIODS['1h']);
      Object.assign(data, { until, mayGoAt: until });
    }

    async function fill(thing) {
      const volume = await makeVolume(cluster, name, CLAIMS[thing], test);
      await expect.poll(volume.isBound, { message: story(`${thing} is not bound`) }).toBe(true);
      writeFileSync(join(volume.folder, 'data'), randomBytes(1024));
      known.set(thing, { volume, print: await fingerprint(thing, volume), mayGoAt: Number.POSITIVE_INFINITY });
      volumes.push(volume);
    }

    const seed = SEED + Object.keys(STORES).indexOf(name);
    const returning = { kind: 'return', things: THINGS, grace: '1h' };
    await run(commandOf(returning));
    for (const step of fc.sample(fc.noBias(round), { seed, numRuns: ROUNDS }).flat()) {
      const command = commandOf(step);
      if (step.isKilled) await kill(command, step.pick);
      // After a kill, a user either repeats the command or wants things back.
      const turnsBack = step.isKilled && (!command.on || step.pick % 2 === 0);
      await run(turnsBack ? commandOf({ ...step, kind: 'return' }) : command);
    }
    await run(commandOf(returning));
    await run(commandOf({ kind: 'destroy', grace: '1s' }));
    await sleep(PERIODS['1s']);
    await run({ args: ['expire'] });
    await expect.poll(() => volumes.filter(({ exists }) => exists())).toEqual([]);
    expect([await Promise.all(THINGS.map(uidOf)), known.size]).toEqual([THINGS.map(() => undefined), 0]);
    expect([await cluster.exists(its.secret('login')), await revisionsOf(cluster, name, 'db')]).toEqual([false, []]);
    expect((await cli.run(['list'])).stdout).toContain('No installations');
  },
);
