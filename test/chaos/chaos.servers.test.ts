import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { LAPSE_MS, rebuildInventory } from '../../src/store/index.js';
import { startTemporalServer } from '../../src/worker/embedded/temporal-server.js';
import { openConfiguredStore } from '../../src/worker/open-store.js';
import { createDice } from '../helpers/chaos/dice.js';
import { CLUSTER_TYPES, PLAIN_TYPES } from '../helpers/chaos/graphs.js';
import { Operator } from '../helpers/chaos/operator.js';
import { violationsIn } from '../helpers/chaos/oracle.js';
import { recordPlans, unplanned } from '../helpers/chaos/planned-deletions.js';
import { startService } from '../helpers/chaos/service.js';
import { inventoryTables } from '../helpers/inventory-tables.js';
import { openSite, SHORT_HISTORIES } from '../helpers/site.js';

// The seed fixes each actor's series of choices. The machine's timing decides what those meet.
const SEED = process.env.CHAOS_SEED ?? '1';
const KILLS = Number(process.env.CHAOS_KILLS ?? 4);
const FAULTS = Number(process.env.CHAOS_FAULTS ?? 100);
const INSTALLATIONS = Number(process.env.CHAOS_INSTALLATIONS ?? 6);
const WORKERS = Number(process.env.CHAOS_WORKERS ?? 2);
const FREEZE_EVERY = 6;
/** The mean time between two faults of any kind. */
const FAULT_EVERY_MS = 350;
const SHARE_OF_KILLS = 0.05;
// A first run has nothing to delete, and a slow machine gets little further before the faults are over.
const FEWEST_RUNS = 3;
const CONVERGING_ROUNDS = 4;

it(`keeps every rule on SQLite through ${KILLS} kills`, { timeout: 240_000 + KILLS * 60_000 }, (context) =>
  chaos(context, { kills: KILLS, workers: WORKERS }),
);

it(
  `keeps every rule on PostgreSQL and Kubernetes through ${FAULTS} faults`,
  { timeout: 600_000 + FAULTS * 3000 },
  (context) => chaos(context, { kills: Math.ceil(FAULTS * SHARE_OF_KILLS), workers: 3, asService: true }),
);

async function chaos({ onTestFinished }, { kills, workers, asService = false }) {
  const began = Date.now();
  const server = await startTemporalServer({ dynamicConfig: SHORT_HISTORIES });
  const site = await openSite(server, 'chaos');
  const service = asService ? await startService(site.journal, createDice(`${SEED} requests`)) : undefined;
  const store = await openConfiguredStore({ home: site.home, databaseUrl: service?.databaseUrl ?? '' });
  const readPlans = service && (await recordPlans(store));
  const count = { kills: 0, freezes: 0, diedOfFreeze: 0 };
  const progress = setInterval(
    () => console.log(`After ${Math.round((Date.now() - began) / 1000)} s:`, JSON.stringify(count)),
    120_000,
  );
  let started = 0;
  let isOver = false;
  onTestFinished(async ({ task }) => {
    isOver = true;
    clearInterval(progress);
    const keepFiles = task.result.state === 'fail';
    if (keepFiles) await keepEvidence(site, store, count);
    await store.db.destroy();
    await site.close({ keepFiles }).finally(() => Promise.all([server.stop(), service?.stop()]));
  });

  async function tormentWorkers(dice) {
    while (!isOver) {
      const worker = site.startWorker(service?.kubeconfig, { announceAfter: '2s', ...service?.workerOptions });
      // A worker that starts while PostgreSQL is down exits. `kill` throws if it had any other reason.
      if (!(await worker.ready.catch(() => worker.kill()))) continue;
      if (started >= kills + count.diedOfFreeze) return;
      const life = ++started;
      // By the clock alone, a worker on a slow machine would be killed before it had done anything.
      const enough = site.journal.read().length + dice.between(10, 50);
      await sleep(dice.between(2000, 6000));
      while (!isOver && site.journal.read().length < enough) await sleep(250);
      if (life % FREEZE_EVERY === 1) {
        count.freezes++;
        worker.freeze();
        await sleep(LAPSE_MS + dice.between(1000, 4000));
        worker.thaw();
        await sleep(2000);
      }
      count[(await worker.kill()) ? 'kills' : 'diedOfFreeze']++;
    }
  }
  const faults = Object.entries(service?.faults ?? {});
  const isLacking = ([kind, [share]]) => count[kind] < FAULTS * share;
  async function torment(fault) {
    const [kind, [share, cause]] = fault;
    const dice = createDice(`${SEED} ${kind}`);
    count[kind] = 0;
    while (!isOver && isLacking(fault)) {
      await sleep((dice.between(0.2, 1.8) * FAULT_EVERY_MS) / share);
      if (!isOver) await cause(dice, () => count[kind]++);
    }
  }
  const types = asService ? CLUSTER_TYPES : PLAIN_TYPES;
  const operators = Array.from(
    { length: INSTALLATIONS },
    (_, index) => new Operator(`site${index}`, createDice(`${SEED} operator ${index}`), { ...site, store, types }),
  );
  const hasHadEnough = ({ reports }) =>
    count.kills === kills && !faults.some(isLacking) && reports.length >= FEWEST_RUNS;
  await Promise.all([
    ...faults.map(torment),
    ...Array.from({ length: workers }, (_, slot) => tormentWorkers(createDice(`${SEED} worker ${slot}`))),
    ...operators.map((operator) => operator.workUntil(() => isOver || hasHadEnough(operator))),
  ]);
  service?.calm();

  // It takes more than one round where a shared thing is still another installation's to finish deleting.
  for (const operator of operators) operator.mend();
  let unsettled = operators;
  for (let round = 0; round < CONVERGING_ROUNDS && unsettled.length > 0; round++) {
    const settled = await Promise.all(unsettled.map((operator) => operator.converge()));
    unsettled = unsettled.filter((_, index) => !settled[index]);
  }
  expect(violationsIn(site.journal.read())).toEqual([]);
  expect(unsettled.map(({ reports }) => reports.at(-1))).toEqual([]);

  const stored = await inventoryTables(store.db);
  await store.write(rebuildInventory);
  expect(stored.items).not.toEqual([]);
  expect(await inventoryTables(store.db)).toEqual(stored);

  const destroyed = await Promise.all(operators.map((operator) => operator.destroy()));
  expect(destroyed.filter(({ state }) => state !== 'succeeded')).toEqual([]);
  site.journal.write({ event: 'ended' });
  const journal = site.journal.read();
  expect(violationsIn(journal)).toEqual([]);
  const skipped = new Set(journal.filter(({ event }) => event === 'skip').map(({ thing }) => thing));
  expect(((await service?.leftovers()) ?? []).filter((thing) => !skipped.has(thing))).toEqual([]);
  if (service) {
    expect(service.deletions).not.toEqual([]);
    expect(unplanned(service.deletions, await readPlans())).toEqual([]);
  }
  const reports = operators.flatMap((operator) => operator.reports);
  expect(reports.flatMap(({ problems }) => problems)).toEqual([]);
  expect(
    reports.filter(({ state, reason }) => state === 'failed' && (!reason || reason.includes('has a bug'))),
  ).toEqual([]);

  const events = await store.db.selectFrom('events').select('type').where('type', 'not like', 'items.%').execute();
  expect(events).not.toContainEqual({ type: 'store.restored' });
  const continued = await site.temporal.workflow.count("ExecutionStatus = 'ContinuedAsNew'");
  const ends = journal.filter(({ event }) => event === 'done');
  console.log({
    seconds: Math.round((Date.now() - began) / 1000),
    ...count,
    runs: tally(reports.map(({ state, reason }) => (reason?.includes('terminated') ? 'terminated' : state))),
    failures: tally(reports.flatMap(({ state, reason }) => (state === 'failed' ? causeOf(reason) : []))),
    deleteRequests: service?.deletions.length,
    continuedAsNew: continued.count,
    events: tally(events.map(({ type }) => type).filter((type) => /^(signal|item)\./.test(type))),
    finishedSteps: tally(ends.map(({ verb, thing }) => `${types[thing.at(-1)]} ${verb}`)),
  });
}

/** A PostgreSQL server goes with the test, so the event log is copied to the folder that stays. */
async function keepEvidence({ home }, store, count) {
  const events = await store.db
    .selectFrom('events')
    .selectAll()
    .orderBy('seq')
    .execute()
    .catch(() => []);
  writeFileSync(join(home, 'events'), events.map((event) => `${JSON.stringify(event)}\n`).join(''));
  console.error(`The journal and the event log of seed ${SEED} are in ${home}`, count);
}

const causeOf = (reason) => reason.replace(/\S*(site\d|shared-|\d{4})\S*/g, 'X').slice(0, 150);

function tally(names) {
  const counts = {};
  for (const name of names.toSorted()) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}
