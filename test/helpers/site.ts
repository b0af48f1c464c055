import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { connect } from '../../src/client/index.js';
import { createJournal } from './chaos/journal.js';
import { startWorkerProcess } from './worker-process.js';

/** Makes a run continue as new every few steps. */
export const SHORT_HISTORIES = { 'limit.historyCount.suggestContinueAsNew': 30 };

/** A task queue of `server` with a store, a journal and a client of its own, whose workers are separate processes. */
export async function openSite(server, taskQueue, namespace = 'default') {
  const home = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-test-')));
  const settings = { address: server.address, namespace, taskQueue };
  const temporal = new Client({ namespace, connection: await Connection.connect({ address: server.address }) });
  const workers = [];
  return {
    home,
    temporal,
    client: await connect({ ...settings, temporal }),
    journal: createJournal(home),
    startWorker(kubeconfig?, options = {}) {
      workers.push(startWorkerProcess({ ...settings, home, ...options }, kubeconfig));
      return workers.at(-1);
    },
    async close({ keepFiles = false } = {}) {
      await Promise.all(workers.map((worker) => worker.kill()));
      await temporal.connection.close();
      if (!keepFiles) rmSync(home, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
