import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError } from '@temporalio/client';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { eventually } from '../helpers/eventually.js';
import { replay } from '../helpers/replay.js';
import { openSite } from '../helpers/site.js';

// On a slow machine the run can end before the query is answered.
function unlessEnded(error) {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}

let coppice;
beforeAll(async () => {
  coppice = await startCoppice();
});
afterAll(() => coppice?.stop());

/** A run that awaits approval in the cache of `worker`, and a second worker that has not seen it. */
async function waitingRun({ expect, onTestFinished }) {
  const { client, journal, startWorker, close } = await openSite(coppice, uniqueName());
  onTestFinished(() => close());
  const worker = startWorker();
  await worker.ready;
  const items = [journal.item('quick', 'a', { needs: ['b'] }), journal.item('quick', 'b')];
  await (await client.start({ installation: { name: 'shop', items } })).wait();
  const run = await client.start({ installation: { name: 'shop', items: [] } }, { maxDeletions: 1 });
  const { state, planId } = await run.wait();
  expect(state).toBe('awaiting-approval');
  await startWorker().ready;
  const handle = coppice.temporal.workflow.getHandle(run.workflowId);
  return {
    worker,
    handle,
    // A query fails if Temporal hands it to a worker at the moment of its death.
    query: () => eventually(() => handle.query('status')),
    approve: () => handle.signal('approve', { planId }),
    async finish() {
      expect(await run.wait({ throughWaits: true })).toMatchObject({ state: 'succeeded', deleted: ['a', 'b'] });
      return handle.fetchHistory();
    },
  };
}

describe.concurrent('a run that a worker takes over by answering a query', () => {
  it.for(['kill', 'freeze'])('writes a history that replays, if signals arrive during a %s', async (end, test) => {
    const { worker, handle, query, approve, finish } = await waitingRun(test);
    await worker[end]();
    // The query waits 3 s for the old worker, and then goes to the new one with the signal that has arrived meanwhile.
    const answer = query();
    await sleep(1500);
    await approve();
    // A frozen worker is given the workflow task, and would be given the query again.
    await sleep(300);
    await worker.kill();
    await answer;
    await handle.signal('skip', { items: ['nothing'] }).catch(unlessEnded);
    test.expect(await replay({ run: await finish() })).toStrictEqual({ run: undefined });
  });

  it('fails no workflow task, if nothing arrives meanwhile', async (test) => {
    const { worker, query, approve, finish } = await waitingRun(test);
    await worker.kill();
    for (const _ of [1, 2]) test.expect((await query()).state).toBe('awaiting-approval');
    await approve();
    const { events } = await finish();
    test.expect(events.filter((event) => event.workflowTaskFailedEventAttributes)).toEqual([]);
  });
});
