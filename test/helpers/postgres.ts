import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import pg from 'pg';
import { freePort } from '../../src/support/free-port.js';
import { killWithThisProcess } from '../../src/support/processes/guard.js';
import { findProgram } from '../../src/support/programs.js';

const NOBODY = 65534;
// PostgreSQL refuses to run as root.
const owner = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};

// That user cannot reach root's cache, and conda-forge's build cannot be moved once it is installed.
const cache = owner.uid ? '/var/cache/coppice' : undefined;

export const findPostgres = (onInstall?) =>
  findProgram('postgres', { name: 'postgresql', version: '18.6', cache }, onInstall);

/** A real PostgreSQL on loopback. Give a URL of `newDatabase` to a worker as `databaseUrl`. */
export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), 'coppice-postgres-'));
  if (owner.uid) chownSync(folder, NOBODY, NOBODY);
  // PATH may have links to only some of the programs.
  const programs = dirname(realpathSync(await findPostgres()));
  const data = join(folder, 'data');
  const options = { ...owner, cwd: folder, env: { LC_ALL: 'C' } };
  const initdb = ['-D', data, '-U', 'coppice', '--auth=trust', '--encoding=UTF8', '--no-sync'];
  await execa(join(programs, 'initdb'), initdb, options);
  const port = await freePort();
  const urlOf = (database) => `postgres://coppice@127.0.0.1:${port}/${database}`;
  let server;
  let ended;

  async function start() {
    const args = ['-D', data, '-h', '127.0.0.1', '-p', `${port}`, '-k', ''];
    server = spawn(join(programs, 'postgres'), args, {
      ...options,
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    server.on('exit', killWithThisProcess(server.pid));
    ended = once(server, 'exit');
    let log = '';
    await new Promise((resolve, reject) => {
      server.stderr.on('data', (text) => {
        log = log.slice(-2000) + text;
        if (log.includes('ready to accept connections')) resolve();
      });
      ended.then(() => reject(new Error(`PostgreSQL did not start: ${log}`)));
    });
  }

  /** Ends it as a crash does: connections are cut, and the next start has to recover. */
  async function crash() {
    server.kill('SIGQUIT');
    await ended;
  }

  await start();
  return {
    programs,
    data,
    start,
    crash,
    async newDatabase() {
      const name = `test_${randomBytes(4).toString('hex')}`;
      const client = new pg.Client(urlOf('postgres'));
      await client.connect();
      await client.query(`create database ${name}`).finally(() => client.end());
      return urlOf(name);
    },
    async stop() {
      await crash();
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
