import type { Json } from '../../model/core/index.js';
import { findProgram, freePort, SHRINKING_PRAGMAS } from '../../support/index.js';
import { throughLoader } from './dynamic-loader.js';
import { LOOPBACK, type ServerProcess, startServer } from './server-process.js';

export interface TemporalServerOptions {
  /** Left out, the server keeps everything in memory. */
  databaseFile?: string;
  /** Left out, a free one. */
  port?: number;
  ui?: boolean;
  uiPort?: number;
  dynamicConfig?: Record<string, Json>;
  onSpawn?(pid: number): void;
}

export interface TemporalServer extends ServerProcess {
  address: string;
  uiUrl?: string;
}

const DYNAMIC_CONFIG = {
  'history.transferProcessorMaxPollRPS': 1000,
  'system.enableActivityEagerExecution': true,
  // A client deletes its uploads, which would otherwise stay in the file for another minute.
  'history.transferProcessorEnsureCloseBeforeDelete': false,
  // With one worker, more partitions only make a task look for its poller.
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  'frontend.enableServerVersionCheck': false,
  // The development server would read them from its database some 50 times a run. Coppice's exist from its start.
  'system.forceSearchAttributesCacheRefreshOnRead': false,
};

/** Leaves out Temporal's own workflows (scanners, schedules, batches), for a server that runs only for seconds. */
export const WITHOUT_SYSTEM_WORKFLOWS = {
  'worker.taskQueueScannerEnabled': false,
  'worker.historyScannerEnabled': false,
  'worker.perNamespaceWorkerCount': 0,
};

// SQLite's default, `synchronous=FULL`, stays: a commit is on disk before it is acknowledged.
const PRAGMA_FLAGS = ['journal_mode=WAL', ...SHRINKING_PRAGMAS].flatMap((pragma) => ['--sqlite-pragma', pragma]);

const SEARCH_ATTRIBUTES = [
  'CoppiceInstallation=Keyword',
  'CoppiceState=Keyword',
  'CoppiceLabels=KeywordList',
  'CoppiceReason=Text',
  'CoppiceSender=Keyword',
];

export const findTemporal = (onInstall?: (notice: string) => void): Promise<string> =>
  findProgram('temporal', { name: 'temporalio-cli', version: '1.7.0' }, onInstall);

/** Temporal's development server, on loopback. Resolves once the `default` namespace takes workflows. */
export async function startTemporalServer(options: TemporalServerOptions = {}): Promise<TemporalServer> {
  const [program, ...firstArgs] = throughLoader(await findTemporal());
  const port = options.port ?? (await freePort());
  const uiPort = options.ui ? (options.uiPort ?? (await freePort())) : undefined;
  const args = [
    ...firstArgs,
    ...['server', 'start-dev', '--ip', LOOPBACK, '--port', `${port}`, '--log-level', 'info'],
    ...(uiPort ? ['--ui-port', `${uiPort}`] : ['--headless']),
    ...(options.databaseFile ? ['--db-filename', options.databaseFile, ...PRAGMA_FLAGS] : []),
    ...SEARCH_ATTRIBUTES.map((attribute) => `--search-attribute=${attribute}`),
    ...Object.entries({ ...DYNAMIC_CONFIG, ...options.dynamicConfig }).flatMap(([key, value]) => [
      '--dynamic-config-value',
      `${key}=${JSON.stringify(value)}`,
    ]),
  ];
  const address = `${LOOPBACK}:${port}`;
  // The server takes requests once it logs the first text. The second is in its banner, which every version prints.
  const ready = /Frontend is now healthy|\/metrics/;
  const server = await startServer({ name: 'temporal', program, args, ready, onSpawn: options.onSpawn });
  return { ...server, address, uiUrl: uiPort ? `http://${LOOPBACK}:${uiPort}` : undefined };
}
