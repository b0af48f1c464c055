import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, assert, beforeAll, describe, it } from 'vitest';
import { LAPSE_MS } from '../../src/store/locks.js';
import { violationsIn } from '../helpers/chaos/oracle.js';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { eventually } from '../helpers/eventually.js';
import { living } from '../helpers/processes.js';
import { openSite, SHORT_HISTORIES } from '../helpers/site.js';
import { createWorld } from '../helpers/world.js';

const STUCK_RUNS = "CoppiceState = 'stuck' AND ExecutionStatus = 'Running'";
const world = createWorld();
const fresh = () => world.of(uniqueName());
let coppice;
beforeAll(async () => {
  coppice = await startCoppice({ server: { dynamicConfig: SHORT_HISTORIES }, worker: { providers: world.providers } });
});
afterAll(() => coppice?.stop());

/** Temporal's own handle, which sends what Coppice's client would refuse. */
const handleOf = ({ workflowId }) => coppice.temporal.workflow.getHandle(workflowId);

/** Installs a -> b with a worker process, and starts a destroy in which deleting a meets `fate`. */
async function destroyChain({ onTestFinished }, { type, fate, namespace }) {
  const site = await openSite(coppice, uniqueName(), namespace);
  onTestFinished(() => site.close());
  const { client, journal } = site;
  const worker = site.startWorker();
  await worker.ready;
  const items = [journal.item(type, 'a', { needs: ['b'] }), journal.item(type, 'b')];
  await (await client.start({ installation: { name: 'shop', items } })).wait();
  journal.setFate('delete', 'a', fate);
  const run = await client.destroy('shop', { attempts: 1 });
  const deletions = () => journal.read().filter(({ event, verb }) => event === 'begin' && verb === 'delete');
  return { ...site, worker, run, deletions };
}

async function stuckRun() {
  const w = fresh();
  await coppice.apply(w.graph('a>b b'));
  w.refuse('delete', 'a');
  const run = await coppice.start(w.graph(''));
  await run.wait();
  return { w, run };
}

async function hasContinued({ workflowId }) {
  const { runId, raw } = await coppice.temporal.workflow.getHandle(workflowId).describe();
  return raw.workflowExecutionInfo.firstRunId !== runId;
}

/** Sends bursts of signals that do not apply, until the run has continued as new. */
async function pester({ w, run }, afterEach = () => {}) {
  const reasons = [];
  do {
    for (const _ of [1, 2, 3, 4]) {
      reasons.push(`try ${reasons.length}`);
      await handleOf(run).signal('skip', { items: ['nothing'], reason: reasons.at(-1) });
    }
    afterEach(await handleOf(run).query('status'));
    await eventually(async () => assert((await droppedSignals(w)).includes(reasons.at(-1))));
  } while (!(await hasContinued(run)));
  return reasons.sort();
}

async function droppedSignals({ name }) {
  const events = await coppice.client.history(name, { limit: 10_000 });
  return events.flatMap(({ type, reason }) => (type === 'signal.dropped' ? [reason] : [])).sort();
}

describe.concurrent('a worker that', () => {
  it('is killed takes its child along, and the run goes on after the restart, at no cost of attempts', async (test) => {
    const { expect } = test;
    const site = await destroyChain(test, { type: 'command', fate: 'hang once' });
    await eventually(() => expect(site.journal.read().at(-1)).toMatchObject({ event: 'tick', verb: 'delete' }));
    const child = Number(site.deletions()[0].attempt);
    expect(living([child])).toEqual([child]);

    await site.worker.kill();
    await eventually(() => expect(living([child])).toEqual([]));
    site.startWorker();
    await eventually(() => expect(site.deletions().length).toBeGreaterThan(1));

    expect(await site.run.wait()).toMatchObject({ state: 'succeeded', deleted: ['a', 'b'] });
    expect(site.deletions().map(({ thing }) => thing)).toEqual(['a', 'a', 'b']);
    expect(violationsIn([...site.journal.read(), { event: 'ended' }])).toEqual([]);
  });

  it('wakes from a freeze does not act on its lapsed hold', async (test) => {
    const { expect } = test;
    const { worker, journal, run, deletions } = await destroyChain(test, { type: 'quick', fate: 'pending' });
    // By now it spends most of its time between two looks at the thing.
    await eventually(() => expect(deletions().length).toBeGreaterThan(7));
    await eventually(() => expect(journal.read().at(-1).event).toBe('tick'));
    worker.freeze();
    await sleep(LAPSE_MS);
    journal.mend('a');
    worker.thaw();
    expect(await run.wait()).toMatchObject({ state: 'succeeded', deleted: ['a', 'b'] });
    expect(violationsIn([...journal.read(), { event: 'ended' }])).toEqual([]);
  });

  it('starts late finds the signals that were sent before the run began, and drops them in order', async (test) => {
    const { client, journal, startWorker, close } = await openSite(coppice, uniqueName());
    test.onTestFinished(() => close());
    const run = await client.start({ installation: { name: 'shop', items: [journal.item('quick', 'a')] } });
    const names = ['rollback', 'retry', 'resume'];
    for (const name of names) await handleOf(run).signal(name);
    await startWorker().ready;
    test.expect((await run.wait()).state).toBe('succeeded');
    const { signals } = await handleOf(run).query('status');
    test.expect(signals).toMatchObject(names.map((name) => ({ name, applied: false })));
  });
});

describe.concurrent('a run continues as new', () => {
  it('while it works, and repeats no step', async ({ expect }) => {
    const w = fresh();
    const names = [...'abcdefghijkl'];
    const chain = names.map((name, index) => [name, names[index + 1]].filter(Boolean).join('>')).join(' ');
    const applied = await coppice.apply(w.graph(chain, { '*': { type: 'slow' } }));
    expect(w.takeJournal()).toEqual(names.toReversed().map((name) => `apply ${name}`));
    const destroyed = await coppice.destroy(w.name);
    expect(destroyed).toMatchObject({ state: 'succeeded', deleted: names });
    expect(w.takeJournal()).toEqual(names.flatMap((name) => [`delete ${name}`, `gone ${name}`]));
    expect([await hasContinued(applied), await hasContinued(destroyed)]).toEqual([true, true]);
  });

  it('while it is stuck, still says why, and loses no signal', async ({ expect }) => {
    const { w, run } = await stuckRun();
    const stuck = [{ item: 'a', reason: 'denied', blocks: ['b'] }];
    const sent = await pester({ w, run }, (status) => expect(status).toMatchObject({ state: 'stuck', stuck }));
    expect(w.calls('delete', 'a')).toBe(1);
    w.mend('delete', 'a');
    await handleOf(run).signal('resume');
    expect(await run.wait({ throughWaits: true })).toMatchObject({ state: 'succeeded', deleted: ['a', 'b'] });
    expect(await droppedSignals(w)).toEqual(sent);
  });

  it('while it awaits approval, for the same plan, and loses no signal', async ({ expect }) => {
    const w = fresh();
    await coppice.apply(w.graph('a b'));
    const run = await coppice.start(w.graph('b'), { maxDeletions: 0 });
    const { planId } = await run.wait();
    const sent = await pester({ w, run }, (status) =>
      expect(status).toMatchObject({ state: 'awaiting-approval', planId }),
    );
    expect(w.present()).toEqual(['a', 'b']);
    await handleOf(run).signal('approve', { planId });
    expect(await run.wait({ throughWaits: true })).toMatchObject({ state: 'succeeded', deleted: ['a'] });
    expect(await droppedSignals(w)).toEqual(sent);
  });
});

describe.concurrent('search attributes', () => {
  it('let one filter find every stuck run, also after it has continued as new', async ({ expect }) => {
    const [plain, continued, resumed, terminated] = await Promise.all([1, 2, 3, 4].map(stuckRun));
    await pester(continued);
    resumed.w.mend('delete', 'a');
    await resumed.run.signal('resume');
    await handleOf(terminated.run).terminate();
    const names = [plain, continued, resumed, terminated].map(({ w }) => `'${w.name}'`);
    const query = `${STUCK_RUNS} AND CoppiceInstallation IN (${names})`;
    await eventually(async () => {
      const found = [];
      for await (const { workflowId } of coppice.temporal.workflow.list({ query })) found.push(workflowId);
      expect(found.sort()).toEqual([plain.run.workflowId, continued.run.workflowId].sort());
    });
  });

  it('are not needed: a namespace without them has runs that get stuck and resume', async (test) => {
    const { expect } = test;
    const { workflowService } = coppice.temporal;
    const namespace = uniqueName();
    await workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
    await eventually(() => workflowService.countWorkflowExecutions({ namespace }));
    const { run, journal, temporal } = await destroyChain(test, { type: 'quick', fate: 'fail once', namespace });
    await expect(temporal.workflow.count(STUCK_RUNS)).rejects.toThrow();
    expect((await run.wait()).state).toBe('stuck');
    await run.signal('resume');
    expect(await run.wait()).toMatchObject({ state: 'succeeded', deleted: ['a', 'b'] });
    expect(violationsIn([...journal.read(), { event: 'ended' }])).toEqual([]);
  });
});

it.concurrent.for([
  ['within its timeout', {}, 14],
  ['long after it was called stuck', { attempts: 1, timeout: '100ms' }, 9],
])('starts on the cluster within seconds of a slow release going %s', async ([, options, looks], test) => {
  const w = fresh();
  await coppice.apply(w.graph('release>cluster cluster'));
  const times = {};
  // The release goes just after a look, which is the worst moment.
  w.on('delete', 'release', () => {
    if (w.calls('delete', 'release') > looks) return undefined;
    times.lastSeen = Date.now();
    return { pending: 'a finalizer' };
  });
  w.on('delete', 'cluster', () => {
    times.next = Date.now();
  });
  const report = await (await coppice.client.destroy(w.name, options)).wait({ throughWaits: true });
  test.expect(report).toMatchObject({ state: 'succeeded', deleted: ['release', 'cluster'] });
  test.expect(times.next - times.lastSeen).toBeLessThan(15_000);
});
