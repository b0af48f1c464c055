// Runs the workflow in workflows.js once, with a worker of its own. The sites are only pretended.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { ApplicationFailure, Client } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';

const [version = '1', failing] = process.argv.slice(2);
const tenants = ['acme', 'birch', 'cedar', 'dune', 'elm'].map((id) => ({ id, displayName: `The ${id} shop` }));

const activities = {
  async deploySite({ params }) {
    if (params.id === failing && params.version === version) throw ApplicationFailure.nonRetryable('it does not start');
    return { output: { url: `https://${params.id}.example/v${params.version}` } };
  },
  async removeSite() {},
};

Runtime.install({ logger: new DefaultLogger('ERROR') });
const { connectionOptions, namespace } = loadClientConnectConfig();
const connection = await NativeConnection.connect(connectionOptions);
const workflowsPath = fileURLToPath(new URL('workflows.js', import.meta.url));
const worker = await Worker.create({ connection, namespace, taskQueue: 'fleet', workflowsPath, activities });
const result = await worker.runUntil(
  new Client({ connection, namespace }).workflow.execute('rollOut', {
    taskQueue: 'fleet',
    workflowId: `rollout-${randomUUID()}`,
    args: [{ tenants, version, batchSize: 2 }],
  }),
);
await connection.close();
console.log(JSON.stringify(result, null, 2));
if (Object.keys(result.failed).length > 0) process.exitCode = 1;
