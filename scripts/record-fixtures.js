// Records workflow histories and a store from the built code, as the fixtures that later versions are tested against.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Client, Connection } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import Sqlite from 'libsql';
import { z } from 'zod';
import { connect } from '../dist/client/index.js';
import { Changes } from '../dist/store/cluster/changes.js';
import { STORE_FORMAT } from '../dist/store/migrations.js';
import { startTemporalServer } from '../dist/worker/embedded/temporal-server.js';
import { createWorker, defineProvider } from '../dist/worker/index.js';
import { inProject } from './project.js';
import { refuseReleasedFormat } from './released-fixtures.js';

refuseReleasedFormat(STORE_FORMAT);

const FOLDER = inProject(`test/fixtures/format-${STORE_FORMAT}`);
const SENDER = { sender: 'on-call', reason: 'for the fixtures' };

// The same two types as in test/helpers/world.ts, whose providers take the stored items over.
const refused = new Set();
const providers = ['thing', 'slow'].map((type) =>
  defineProvider({
    type,
    quick: type === 'thing',
    schema: z.strictObject({ id: z.string() }),
    apply: async () => {},
    async delete({ spec }) {
      if (refused.has(spec.id)) throw new Error('it is in use');
      return 'gone';
    },
  }),
);

// A relative home, since reports name the store's file.
const scratch = mkdtempSync(join(tmpdir(), 'coppice-fixtures-'));
process.chdir(scratch);
// The store names the runner of each run, which would be this machine.
Object.assign(process.env, { CI_JOB_URL: 'https://ci.example/jobs/1', GITHUB_RUN_ID: '' });
Runtime.install({ logger: new DefaultLogger('ERROR') });
const server = await startTemporalServer({ dynamicConfig: { 'limit.historyCount.suggestContinueAsNew': 80 } });
const settings = { address: server.address, namespace: 'default', taskQueue: 'coppice', encryptionKey: '' };
const worker = await createWorker({ ...settings, providers, home: '.', databaseUrl: '' });
const running = worker.run();
const temporal = new Client({ connection: await Connection.connect({ address: server.address }) });
const client = await connect({ ...settings, temporal });

/** `a>b b`: a depends on b. */
function start(name, graph, options, type = 'thing') {
  const items = graph.split(' ').map((entry) => {
    const [label, needs] = entry.split('>');
    return { name: label, dependsOn: needs?.split(','), [type]: { id: `${name}.${label}` } };
  });
  return client.start({ installation: { name, items } }, { sender: 'pipeline', ...options });
}

async function reach(state, starting) {
  const run = await starting;
  const report = await run.wait();
  if (report.state !== state) throw new Error(`Expected ${state}, and got ${JSON.stringify(report)}`);
  return run;
}

function withoutThisMachine(key, value) {
  if (key === 'stackTrace' || key === 'workerControlTaskQueue') return undefined;
  return typeof value === 'string' ? value.replaceAll(`${process.pid}@${hostname()}`, 'worker') : value;
}

/** Every run of the chain. */
async function histories(name, { workflowId }) {
  const files = [];
  let runId = (await temporal.workflow.getHandle(workflowId).describe()).raw.workflowExecutionInfo.firstRunId;
  while (runId) {
    const history = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    const { events } = JSON.parse(historyToJSON(history), withoutThisMachine);
    const lines = events.map((event) => JSON.stringify(event)).join(',\n');
    files.push([`${name}-${files.length + 1}.json`, `{"events": [\n${lines}\n]}\n`]);
    runId = history.events.at(-1).workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  }
  return files;
}

async function stuckAt(label, name, graph) {
  await reach('succeeded', start(name, 'a>b b>c c'));
  refused.add(`${name}.${label}`);
  return reach('stuck', start(name, graph, { attempts: 2 }));
}

await reach('succeeded', start('clean', 'a>b b>c c'));
const clean = await reach('succeeded', start('clean', 'b d>e e>f f>b'));

const resumed = await stuckAt('a', 'resumed', 'b');
refused.clear();
await resumed.signal('resume', SENDER);
await reach('succeeded', resumed);

const rollback = await stuckAt('c', 'rollback', 'b d');
await rollback.signal('rollback', SENDER);
await reach('rolled-back', rollback);

const links = Array.from({ length: 16 }, (_, index) => (index === 0 ? 'n0' : `n${index}>n${index - 1}`));
await reach('succeeded', start('continued', links.join(' '), {}, 'slow'));
const continued = await reach('awaiting-approval', start('continued', 'n0', {}, 'slow'));
await continued.signal('approve', SENDER);
await reach('succeeded', continued);

await stuckAt('a', 'stuck', 'b');

const runs = Object.entries({ clean, resumed, rollback, continued });
const files = (await Promise.all(runs.map(([name, run]) => histories(name, run)))).flat();
worker.shutdown();
await running;
await temporal.connection.close();
await server.stop();

rmSync(FOLDER, { recursive: true, force: true });
mkdirSync(FOLDER, { recursive: true });
for (const [name, text] of files) writeFileSync(join(FOLDER, name), text);
new Sqlite('coppice.db').prepare('vacuum into ?').run(join(FOLDER, 'coppice.db'));
// The same store as a checkpoint in a cluster.
writeFileSync(join(FOLDER, 'journal.gz'), gzipSync(new Changes(new Sqlite('coppice.db')).all()));
rmSync(scratch, { recursive: true });
console.log(`Recorded ${files.length} histories and a store in ${FOLDER}`);
