import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { connect } from '../../src/client/index.js';
import { startTemporalServer, WITHOUT_SYSTEM_WORKFLOWS } from '../../src/worker/embedded/temporal-server.js';
import { createWorker } from '../../src/worker/index.js';
import './temporal-runtime.js';

export const uniqueName = (prefix = 'test') => `${prefix}-${randomBytes(4).toString('hex')}`;

/**
 * A real Temporal server, a worker in this process and a client. Set `process.env.KUBECONFIG` to a test cluster's file
 * before the first run that has Kubernetes or Helm items. `server` and `worker` are options for those two.
 */
export async function startCoppice({ server: serverOptions = {}, worker: workerOptions = {} } = {}) {
  const home = mkdtempSync(join(tmpdir(), 'coppice-test-'));

  const server = await startTemporalServer({ dynamicConfig: WITHOUT_SYSTEM_WORKFLOWS, ...serverOptions });
  const settings = { address: server.address, namespace: 'default', uiUrl: server.uiUrl };
  const worker = await createWorker({ ...settings, home, allowCommands: true, ...workerOptions });
  const running = worker.run();
  const temporal = new Client({ connection: await Connection.connect({ address: server.address }) });
  const client = await connect({ ...settings, temporal, encryptionKey: workerOptions.encryptionKey });

  // An installation as JSON, or what `readInstallation` has read.
  const sourceOf = (input) => (input.installation ? input : { installation: input });
  return {
    ...settings,
    home,
    client,
    temporal,
    worker,
    start: (input, options) => client.start(sourceOf(input), options),
    plan: (input, options) => client.plan(sourceOf(input), options),
    /** Resolves to the report once the run has ended or waits for a person. */
    apply: async (input, options) => (await client.start(sourceOf(input), options)).wait(),
    destroy: async (name, options) => (await client.destroy(name, options)).wait(),
    /** The names in the inventory, sorted. */
    inventory: async (name) =>
      (await client.graph(name)).items
        .filter((item) => item.type !== 'group')
        .map((item) => item.name)
        .sort(),
    async stop() {
      worker.shutdown();
      await running;
      await temporal.connection.close();
      await server.stop();
      rmSync(home, { recursive: true, force: true });
    },
  };
}
