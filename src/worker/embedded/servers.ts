import { randomBytes } from 'node:crypto';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { setting, shrinkSqliteFile, stateNamespace, storeFile } from '../../support/index.js';
import { StackError } from '../../support/stack/index.js';
import { findRedisProgram, redisUrl, startRedisServer } from './redis-server.js';
import { LOOPBACK, type ServerProcess } from './server-process.js';
import { ServerRecord } from './server-record.js';
import { findTemporal, startTemporalServer, WITHOUT_SYSTEM_WORKFLOWS } from './temporal-server.js';

export interface ServersOptions {
  port?: number;
  /** Given for a background stack, which exits by itself: the hash of the environment that it was started in. */
  environment?: string;
  onNotice?(text: string): void;
}

/** The addresses are known at once, so that the worker can load while the servers start. */
export interface Servers {
  address: string;
  uiUrl: string;
  redisUrl?: string;
  /** Waits for a server that is starting, or starting again. */
  ready(): Promise<unknown>;
  /** Rejects if a server cannot be started. */
  failed: Promise<never>;
  stop(): Promise<void>;
}

const RESTART_DELAY_MS = 250;
const UI_PORT_OFFSET = 1000;

export async function startServers(home: string, options: ServersOptions): Promise<Servers> {
  const notifies = setting('COPPICE_WEBHOOK_URL') ?? setting('COPPICE_SLACK_URL');
  const needsRedis = notifies && !setting('COPPICE_REDIS_URL');
  await findTemporal(options.onNotice);
  if (needsRedis) await findRedisProgram(options.onNotice);

  const record = new ServerRecord(home);
  await record.endLeftovers();
  const port = await record.port('temporal', options.port);
  if (options.port && port !== options.port) throw new StackError(`Port ${options.port} is in use. Choose another.`);
  const usualUiPort = options.port && port + UI_PORT_OFFSET < 2 ** 16 ? port + UI_PORT_OFFSET : undefined;
  const uiPort = await record.port('ui', usualUiPort);
  const redis = needsRedis
    ? { port: await record.port('redis'), password: randomBytes(24).toString('hex') }
    : undefined;

  const databaseFile = join(home, 'temporal.db');
  const temporal = {
    port,
    ui: true,
    uiPort,
    dynamicConfig: options.environment === undefined ? {} : WITHOUT_SYSTEM_WORKFLOWS,
  };
  const startOnDisk = (): Promise<ServerProcess> =>
    startTemporalServer({ ...temporal, databaseFile, onSpawn: (pid) => record.started(databaseFile, pid) });
  // With the store in a cluster, Temporal's data is in memory: a workflow must not go on in a later job's turn.
  const startTemporal = (): Promise<ServerProcess> =>
    stateNamespace() ? startTemporalServer(temporal) : withWholeDatabase(databaseFile, startOnDisk);
  const kept = [new KeptServer('Temporal', startTemporal)];
  if (redis) {
    const folder = join(home, 'redis');
    const onSpawn = (pid: number): void => record.started(folder, pid);
    kept.push(new KeptServer('Redis', () => startRedisServer({ ...redis, folder, onSpawn })));
  }
  return {
    address: `${LOOPBACK}:${port}`,
    uiUrl: `http://${LOOPBACK}:${uiPort}`,
    redisUrl: redis && redisUrl(redis),
    ready: () => Promise.all(kept.map((server) => server.current)),
    failed: Promise.race(kept.map((server) => server.failed)),
    async stop() {
      await Promise.all(kept.map((server) => server.stop()));
      await shrinkSqliteFile(storeFile(home)).catch(console.error);
      // Our SQLite cannot write Temporal's tables anew, since it refuses their strings in double quotes.
      await shrinkSqliteFile(databaseFile, { convert: false }).catch(console.error);
    },
  };
}

// Temporal creates its tables only in a new file, so a first start that was cut short would break the home for good.
async function withWholeDatabase(file: string, start: () => Promise<ServerProcess>): Promise<ServerProcess> {
  const unfinishedMark = `${file}.unfinished`;
  if (existsSync(file) && !existsSync(unfinishedMark)) return start();
  writeFileSync(unfinishedMark, '');
  for (const suffix of ['', '-wal', '-shm', '-journal']) rmSync(file + suffix, { force: true });
  const server = await start();
  rmSync(unfinishedMark);
  return server;
}

/** A server that is started again, on the same port, whenever it dies. */
class KeptServer {
  current: Promise<ServerProcess>;
  readonly failed: Promise<never>;
  #stopping = false;

  constructor(name: string, start: () => Promise<ServerProcess>) {
    this.current = start();
    this.failed = new Promise((_, reject) => this.#keep(name, start).catch(reject));
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    await (await this.current.catch(() => undefined))?.stop();
  }

  async #keep(name: string, start: () => Promise<ServerProcess>): Promise<void> {
    for (;;) {
      const output = await (await this.current).ended;
      if (this.#stopping) return;
      console.error(`${name} ended and is being started again. Its last output:\n${output}`);
      this.current = sleep(RESTART_DELAY_MS).then(start);
    }
  }
}
