import { spawn } from 'node:child_process';
import { expect, it } from 'vitest';
import { killWithThisProcess } from '../../src/support/processes/guard.js';
import { startTemporalServer } from '../../src/worker/embedded/temporal-server.js';
import { createDice } from '../helpers/chaos/dice.js';
import { CLUSTER_TYPES, fileOf, nextGraph, PLAIN_TYPES, thingsOf } from '../helpers/chaos/graphs.js';
import { violationsIn } from '../helpers/chaos/oracle.js';
import { startService } from '../helpers/chaos/service.js';
import { openSite } from '../helpers/site.js';

const SEED = process.env.CHAOS_SEED ?? '1';
const UPDATES = Number(process.env.CHAOS_UPDATES ?? 4);
const BUSY_LOOPS = Number(process.env.CHAOS_BUSY_LOOPS ?? 0);
const INSTALLATIONS = Number(process.env.CHAOS_INSTALLATIONS ?? 4);
const WORKERS = Number(process.env.CHAOS_WORKERS ?? 2);
const LIMITS = { timeout: 180_000 + UPDATES * 60_000 };
const TITLE = `${UPDATES} healthy updates with one attempt each succeed beside ${BUSY_LOOPS} busy loops`;

it(`on SQLite, ${TITLE}`, LIMITS, (context) => updateUnderLoad(context, false));

it.runIf(process.env.CHAOS_UPDATES)(`on PostgreSQL and Kubernetes, ${TITLE}`, LIMITS, (context) =>
  updateUnderLoad(context, true),
);

async function updateUnderLoad({ onTestFinished }, asService) {
  const server = await startTemporalServer({});
  const site = await openSite(server, 'load');
  const service = asService ? await startService(site.journal, createDice(SEED)) : undefined;
  const count = { updates: 0, restartedWorkers: 0 };
  const loops = [];
  let isOver = false;
  onTestFinished(async ({ task }) => {
    isOver = true;
    for (const loop of loops) loop.kill('SIGKILL');
    const keepFiles = task.result.state === 'fail';
    if (keepFiles) console.log(`The journal is in ${site.home}.`);
    await site.close({ keepFiles }).finally(() => Promise.all([server.stop(), service?.stop()]));
  });

  // A worker that stalls in workflow code can exit. `site.close` throws if one had any other reason.
  function keepWorking() {
    const worker = site.startWorker(service?.kubeconfig, service?.workerOptions);
    worker.exited.then(() => !isOver && ++count.restartedWorkers && keepWorking()).catch(() => {});
    return worker.ready;
  }
  await Promise.all(Array.from({ length: WORKERS }, keepWorking));
  while (loops.length < BUSY_LOOPS) {
    const loop = spawn('sh', ['-c', 'while :; do :; done'], { detached: true, stdio: 'ignore' });
    loops.push(loop.on('exit', killWithThisProcess(loop.pid)));
  }

  const began = Date.now();
  const failures = [];
  async function keepUpdating(name) {
    const dice = createDice(`${SEED} ${name}`);
    for (let graph = {}; count.updates < UPDATES; ) {
      graph = nextGraph(dice, thingsOf(name), graph, `${++count.updates}`);
      site.journal.write({ event: 'update', installation: name, graph });
      const installation = fileOf(site.journal, name, graph, asService ? CLUSTER_TYPES : PLAIN_TYPES);
      const run = await site.client.start({ installation }, { attempts: 1, allowMassDeletion: true });
      const { workflowId, state, reason, problems, stuck } = await run.wait({ unhurried: true });
      if (state !== 'succeeded') failures.push({ workflowId, state, reason, problems, stuck });
    }
  }
  await Promise.all(Array.from({ length: INSTALLATIONS }, (_, index) => keepUpdating(`site${index}`)));

  const journal = site.journal.read();
  const [begun, done] = ['begin', 'done'].map((wanted) => journal.filter(({ event }) => event === wanted).length);
  const seconds = Math.round((Date.now() - began) / 1000);
  console.log(JSON.stringify({ ...count, failed: failures.length, steps: done, interrupted: begun - done, seconds }));
  expect(failures).toEqual([]);
  expect(violationsIn(journal)).toEqual([]);
  expect(done).toBeGreaterThan(UPDATES);
}
