// A service that owns the parts of tenants, and lets Coppice apply and delete them. It needs only Temporal's SDK, and
// could be written in any language that has one. Here a part is a file in TENANTS_FOLDER.
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { ApplicationFailure } from '@temporalio/activity';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection, Worker } from '@temporalio/worker';

const folder = resolve(process.env.TENANTS_FOLDER ?? 'tenants');

function fileOf({ tenant, part }) {
  if (/^[a-z0-9-]+$/.test(tenant ?? '') && /^[a-z0-9-]+$/.test(part ?? '')) return join(folder, `${tenant}.${part}`);
  throw ApplicationFailure.nonRetryable('tenant and part must be lower-case letters, digits and hyphens');
}

const activities = {
  async provision({ params }) {
    const file = fileOf(params);
    await mkdir(folder, { recursive: true });
    await writeFile(file, JSON.stringify(params));
    console.log(`provisioned ${params.part}`);
    return { output: { address: `${params.tenant}-${params.part}.internal` } };
  },

  async tearDown({ params }) {
    const file = fileOf(params);
    // No retry can mend this, so the item is stuck at once and the run waits for a person.
    if (existsSync(`${file}.legal-hold`)) throw ApplicationFailure.nonRetryable(`${params.part} is under a legal hold`);
    await rm(file, { force: true });
    console.log(`tore down ${params.part}`);
  },
};

const { connectionOptions, namespace } = loadClientConnectConfig();
const connection = await NativeConnection.connect(connectionOptions);
const worker = await Worker.create({ connection, namespace, taskQueue: 'tenants', activities });
console.log('The tenant service is ready.');
await worker.run();
await connection.close();
