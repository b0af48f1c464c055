import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import pg from 'pg';
import which from 'which';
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

/** Runs PostgreSQL on a folder for as long as `work` takes. An empty folder gets a database with this password. */
export async function withPostgresOn(folder, password, work) {
  if (owner.uid) chownSync(folder, NOBODY, NOBODY);
  const programs = dirname(realpathSync(await findPostgres()));
  const [data, port] = [join(folder, 'data'), await freePort()];
  const options = { ...owner, cwd: folder, env: { LC_ALL: 'C' } };
  if (!existsSync(data)) {
    const file = join(folder, 'password');
    writeFileSync(file, password);
    const flags = ['-U', 'app', '--auth=scram-sha-256', '--pwfile', file, '--no-sync'];
    await execa(join(programs, 'initdb'), ['-D', data, ...flags], options);
    rmSync(file);
  }
  const args = ['-D', data, '-h', '127.0.0.1', '-p', `${port}`, '-k', ''];
  const server = execa(join(programs, 'postgres'), args, { ...options, reject: false });
  const client = new pg.Client({ host: '127.0.0.1', port, user: 'app', password, database: 'postgres' });
  try {
    await new Promise((resolve, reject) => {
      server.stderr.on('data', (text) => `${text}`.includes('ready to accept') && resolve());
      server.then(({ stderr }) => reject(new Error(`PostgreSQL did not start: ${stderr}`)));
    });
    await client.connect();
    return await work(client);
  } finally {
    await client.end();
    server.kill('SIGINT');
    await server;
  }
}

/** A real PostgreSQL on loopback. Give a URL of `newDatabase` to a worker as `databaseUrl`. */
export async function startPostgres({ standbyOf = undefined } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'coppice-postgres-'));
  if (owner.uid) chownSync(folder, NOBODY, NOBODY);
  // PATH may have links to only some of the programs.
  const programs = dirname(realpathSync(await findPostgres()));
  const data = join(folder, 'data');
  const options = { ...owner, cwd: folder, env: { LC_ALL: 'C' } };
  const initdb = ['-D', data, '-U', 'coppice', '--auth=trust', '--encoding=UTF8', '--no-sync'];
  const copy = ['-D', data, '-d', standbyOf, '--write-recovery-conf', '--checkpoint=fast', '--no-sync'];
  await execa(join(programs, standbyOf ? 'pg_basebackup' : 'initdb'), standbyOf ? copy : initdb, options);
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
        if (/ready to accept (read-only )?connections/.test(log)) resolve();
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
    port,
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

// conda-forge has no PgBouncer, and Debian puts it where PATH may not lead.
export const pgBouncerPath = which.sync('pgbouncer', { nothrow: true, path: `${process.env.PATH}:/usr/sbin` });

/** PgBouncer in transaction mode before the database of `url`. Returns the URL that leads through it. */
export async function startPgBouncer(url, { onTestFinished }) {
  const folder = mkdtempSync(join(tmpdir(), 'coppice-pgbouncer-'));
  if (owner.uid) chownSync(folder, NOBODY, NOBODY);
  const port = await freePort();
  const settings = [
    ...['[databases]', `* = host=127.0.0.1 port=${new URL(url).port} user=coppice`, '[pgbouncer]'],
    ...['listen_addr = 127.0.0.1', `listen_port = ${port}`, 'unix_socket_dir =', 'auth_type = any'],
    ...['pool_mode = transaction', 'default_pool_size = 4'],
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), settings.join('\n'));
  const server = spawn(pgBouncerPath, ['pgbouncer.ini'], { ...owner, cwd: folder, detached: true });
  server.on('exit', killWithThisProcess(server.pid));
  onTestFinished(() => {
    server.kill('SIGKILL');
    rmSync(folder, { recursive: true });
  });
  await new Promise((resolve, reject) => {
    server.stderr.on('data', (text) => `${text}`.includes('process up') && resolve());
    server.on('exit', () => reject(new Error('PgBouncer did not start')));
  });
  return Object.assign(new URL(url), { port }).href;
}
