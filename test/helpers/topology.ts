import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { execa } from 'execa';
import { connect } from '../../src/client/index.js';
import { freePort } from '../../src/support/free-port.js';
import { packageFile } from '../../src/support/package-file.js';
import { redisUrl, startRedisServer } from '../../src/worker/embedded/redis-server.js';
import { startTemporalServer } from '../../src/worker/embedded/temporal-server.js';
import { isolatedEnvironment } from './embedded-stack.js';
import { startPostgres } from './postgres.js';
import { linesOf } from './processes.js';
import { startReceiver } from './receiver.js';

/** What docker-compose.yml has, as plain processes: Temporal on a file, PostgreSQL, Redis, and `coppice worker`s. */
export async function startTopology() {
  const folder = mkdtempSync(join(tmpdir(), 'coppice-test-'));
  const redisOptions = { folder: join(folder, 'redis'), port: await freePort(), password: 'for-tests' };
  let [redis, server, postgres, receiver] = await Promise.all([
    startRedisServer(redisOptions),
    startTemporalServer({ databaseFile: join(folder, 'temporal.db') }),
    startPostgres(),
    startReceiver(),
  ]);
  const settings = {
    TEMPORAL_ADDRESS: server.address,
    COPPICE_DATABASE_URL: await postgres.newDatabase(),
    COPPICE_REDIS_URL: redisUrl(redisOptions),
    COPPICE_ENCRYPTION_KEY: randomBytes(32).toString('base64'),
    COPPICE_UI_URL: 'http://127.0.0.1:8233',
    COPPICE_WEBHOOK_URL: receiver.webhookUrl,
    COPPICE_WEBHOOK_SECRET: receiver.secret,
    COPPICE_SLACK_URL: receiver.slackUrl,
  };
  const temporal = new Client({ connection: await Connection.connect({ address: server.address }) });
  const commands = [];
  const workers = [];
  const journal = join(folder, 'journal');

  function coppice(args, env = {}) {
    const command = execa(process.execPath, [packageFile('dist/cli/main.js'), ...args], {
      cwd: folder,
      env: { ...isolatedEnvironment(folder), COPPICE_HOME: join(folder, 'home'), ...settings, ...env },
      extendEnv: false,
      reject: false,
      stdin: 'ignore',
      forceKillAfterDelay: false,
    });
    commands.push(command);
    return command;
  }

  async function startWorker(env = {}) {
    const port = await freePort();
    const args = ['worker', '--require-sealed', '--provider', packageFile('test/fixtures/journal-provider.js')];
    const child = coppice(args, { COPPICE_MONITOR_ADDRESS: `${port}`, ...env });
    const worker = { child, log: '', get: (path) => fetch(`http://127.0.0.1:${port}${path}`) };
    child.stderr.on('data', (text) => {
      worker.log += text;
    });
    workers.push(worker);
    await new Promise((resolve, reject) => {
      child.stdout.on('data', (text) => text.includes('ready') && resolve());
      child.then(({ stderr }) => reject(new Error(`The worker has ended: ${stderr}`)));
    });
    return worker;
  }

  return {
    folder,
    settings,
    postgres,
    receiver,
    temporal,
    workers,
    coppice,
    startWorker,
    client: await connect({ temporal, encryptionKey: settings.COPPICE_ENCRYPTION_KEY }),
    stopRedis: () => redis.stop(),
    async startRedis() {
      redis = await startRedisServer(redisOptions);
    },
    /** An item of the providers in fixtures/journal-provider.js. */
    item: (name, dependsOn = [], spec = {}, type = 'noted') => ({ name, dependsOn, [type]: { journal, ...spec } }),
    journal: () => linesOf(journal).map((line) => JSON.parse(line)),
    async stop() {
      for (const command of commands) command.kill('SIGKILL');
      receiver.stop();
      await Promise.all([...commands, temporal.connection.close(), redis.stop(), server.stop(), postgres.stop()]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
