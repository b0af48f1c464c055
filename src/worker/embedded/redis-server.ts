import { mkdirSync } from 'node:fs';
import { findProgram } from '../../support/index.js';
import { LOOPBACK, type ServerProcess, startServer } from './server-process.js';

export interface RedisServerOptions {
  folder: string;
  port: number;
  password: string;
  onSpawn?(pid: number): void;
}

export const findRedisProgram = (onInstall?: (notice: string) => void): Promise<string> =>
  findProgram('redis-server', { name: 'redis-server', version: '8.8.0' }, onInstall);

export const redisUrl = ({ port, password }: Pick<RedisServerOptions, 'port' | 'password'>): string =>
  `redis://:${password}@${LOOPBACK}:${port}`;

/** Redis on loopback as BullMQ needs it: it evicts nothing, and a job is on disk before it is acknowledged. */
export async function startRedisServer({
  folder,
  port,
  password,
  onSpawn,
}: RedisServerOptions): Promise<ServerProcess> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const settings = { bind: LOOPBACK, port, dir: folder, appendonly: 'yes', appendfsync: 'always', save: '' };
  const flags = Object.entries({
    ...settings,
    'maxmemory-policy': 'noeviction',
    // By default, delivered notifications would stay in the file until it has 64 MB.
    'auto-aof-rewrite-min-size': '256kb',
    'set-proc-title': 'no',
  });
  return startServer({
    program: await findRedisProgram(),
    args: ['-', ...flags.flatMap(([name, value]) => [`--${name}`, `${value}`])],
    // Other users can read a process's arguments, but not its input.
    input: `requirepass ${password}\n`,
    ready: /Ready to accept connections/,
    onSpawn,
  });
}
