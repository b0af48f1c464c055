import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { LAPSE_MS } from '../../src/store/holds.js';
import { rebuildInventory } from '../../src/store/projection.js';
import { startTemporalServer } from '../../src/worker/embedded/temporal-server.js';
import { openConfiguredStore } from '../../src/worker/open-store.js';
import { createDice } from '../helpers/chaos/dice.js';
import { Operator } from '../helpers/chaos/operator.js';
import { violationsIn } from '../helpers/chaos/oracle.js';
import { inventoryTables } from '../helpers/inventory-tables.js';
import { openSite, SHORT_HISTORIES } from '../helpers/site.js';

// The seed fixes each actor's series of choices. The machine's timing decides what those meet.
const SEED = process.env.CHAOS_SEED ?? '1';
const KILLS = Number(process.env.CHAOS_KILLS ?? 4);
const INSTALLATIONS = Number(process.env.CHAOS_INSTALLATIONS ?? 6);
const WORKERS = Number(process.env.CHAOS_WORKERS ?? 2);
const FREEZE_EVERY = 6;
// A first run has nothing to delete, and a slow machine gets little further before the kills are over.
const FEWEST_RUNS = 3;
const CONVERGING_ROUNDS = 4;

it(`keeps every rule through ${KILLS} kills`, { timeout: 240_000 + KILLS * 60_000 }, async ({ onTestFinished }) => {
  const began = Date.now();
  const server = await startTemporalServer({ dynamicConfig: SHORT_HISTORIES });
  const site = await openSite(server, 'chaos');
  const store = await openConfiguredStore({ home: site.home, databaseUrl: '' });
  const count = { kills: 0, freezes: 0, diedOfFreeze: 0 };
  let started = 0;
  let isOver = false;
  onTestFinished(async ({ task }) => {
    isOver = true;
    const keepFiles = task.result.state === 'fail';
    if (keepFiles) console.error(`The journal and the store of seed ${SEED} are in ${site.home}`);
    await store.db.destroy();
    await site.close({ keepFiles }).finally(server.stop);
  });

  async function tormentWorkers(dice) {
    while (!isOver) {
      const worker = site.startWorker();
      await worker.ready;
      if (started >= KILLS + count.diedOfFreeze) return;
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
  const operators = Array.from(
    { length: INSTALLATIONS },
    (_, index) => new Operator(`site${index}`, createDice(`${SEED} operator ${index}`), { ...site, store }),
  );
  const hasHadEnough = ({ reports }) => count.kills === KILLS && reports.length >= FEWEST_RUNS;
  await Promise.all([
    ...Array.from({ length: WORKERS }, (_, slot) => tormentWorkers(createDice(`${SEED} worker ${slot}`))),
    ...operators.map((operator) => operator.workUntil(() => isOver || hasHadEnough(operator))),
  ]);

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
  const reports = operators.flatMap((operator) => operator.reports);
  expect(reports.flatMap(({ problems }) => problems)).toEqual([]);

  const events = await store.db.selectFrom('events').select('type').where('type', 'like', 'signal.%').execute();
  const continued = await site.temporal.workflow.count("ExecutionStatus = 'ContinuedAsNew'");
  console.log({
    seconds: Math.round((Date.now() - began) / 1000),
    ...count,
    runs: tally(reports.map(({ state, reason }) => (reason?.includes('terminated') ? 'terminated' : state))),
    continuedAsNew: continued.count,
    signals: tally(events.map(({ type }) => type)),
    journal: tally(journal.map(({ event, verb }) => (verb ? `${verb} ${event}` : event))),
  });
});

function tally(names) {
  const counts = {};
  for (const name of names.toSorted()) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}
