// Proof that a worker and all its programs have ended. The worker and each of its supervisors listen on a socket in one
// folder, and the system refuses connections to a socket only once its process is dead. A frozen process still counts.
import { mkdtempSync, rmSync } from 'node:fs';
import { lstat, readdir, rm } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { hostname, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { poll } from '../poll.js';
import { type LifeSignFolder, TERMINATION_GRACE_MS } from './messages.js';

const PREFIX = 'coppice-worker-';
const WORKER_SOCKET = 'worker';
const POLL_MS = 25;
const SCRATCH = new RegExp(`^(${PREFIX}\\w+)-files-\\w+$`);
// No attempt lasts longer than a day.
const SURELY_UNUSED_MS = 25 * 3_600_000;

let own: LifeSignFolder | undefined;

export const ownLifeSignFolder = (): LifeSignFolder | undefined => own;

/** The start of a scratch folder's path. It names this process's life sign, so that it can be removed after a crash. */
export const scratchPrefix = (): string => `${own?.folder ?? join(tmpdir(), `${PREFIX}none`)}-files-`;

const remove = (folder: string): void => rmSync(folder, { recursive: true, force: true });

/** Without one of its sockets the folder would prove too much, so it goes, and proves nothing. */
function listenIn(folder: string, name: string): void {
  const server = createServer((socket) => socket.destroy()).on('error', () => {});
  if (!server.listen({ path: join(folder, name), exclusive: true }).unref().listening) remove(folder);
}

/** Names this process, and the programs that it starts from now on. Undefined if it has no temporary folder. */
export function lifeSign(): string | undefined {
  if (!own) {
    try {
      own = { folder: mkdtempSync(join(tmpdir(), PREFIX)), pid: process.pid };
    } catch {
      return undefined;
    }
    const { folder } = own;
    listenIn(folder, WORKER_SOCKET);
    process.once('exit', (status) => status === 0 && remove(folder));
  }
  return `${basename(own.folder)} ${hostname()}`;
}

/** For a supervisor, before it starts a program. Returns false if its worker is dead, and may have been found so. */
export function joinLifeSign(sign: LifeSignFolder): boolean {
  if (!own) listenIn(sign.folder, `${process.pid}`);
  own = sign;
  return process.ppid === sign.pid;
}

/** Returns the code of the error in connecting, or undefined if a process listens. */
const knock = (path: string): Promise<string | undefined> =>
  new Promise((resolve) => {
    const socket = connect(path, () => {
      socket.destroy();
      resolve(undefined);
    });
    socket.on('error', ({ code }: NodeJS.ErrnoException) => resolve(code));
  });

/**
 * Whether the process of this life sign has ended, with its programs, for which it waits a moment. False where there is
 * no proof, as on another host. The proof is given only once.
 */
export async function hasEndedHere(sign: string): Promise<boolean> {
  const [, name, host] = new RegExp(`^(${PREFIX}\\w+) (.*)$`).exec(sign) ?? [];
  if (!name || host !== hostname()) return false;
  const folder = join(tmpdir(), name);
  if (!(await hasEnded(folder))) return false;
  remove(folder);
  return true;
}

/** Removes the scratch folders that this user's killed processes have left. */
export async function removeLeftScratch(): Promise<void> {
  const sweep = async (name: string): Promise<void> => {
    const [, sign] = SCRATCH.exec(name) ?? [];
    if (!sign) return;
    const path = join(tmpdir(), name);
    const { uid, mtimeMs } = await lstat(path);
    if (uid !== process.getuid?.()) return;
    const isLeft = mtimeMs < Date.now() - SURELY_UNUSED_MS || (await hasEnded(join(tmpdir(), sign)));
    if (isLeft) await rm(path, { recursive: true, force: true });
  };
  await Promise.allSettled((await readdir(tmpdir()).catch(() => [])).map(sweep));
}

async function hasEnded(folder: string): Promise<boolean> {
  const isWorkerDead = async (): Promise<boolean> => (await knock(join(folder, WORKER_SOCKET))) === 'ECONNREFUSED';
  if (!(await isWorkerDead())) return false;
  const until = Date.now() + 2 * TERMINATION_GRACE_MS;
  for (const socket of await readdir(folder)) {
    // A supervisor that ends in good order removes its socket.
    const isClosed = async (): Promise<boolean> =>
      ['ECONNREFUSED', 'ENOENT'].includes((await knock(join(folder, socket))) ?? '');
    if (!(await poll(isClosed, { everyMs: POLL_MS, patienceMs: until - Date.now() }))) return false;
  }
  // The sockets prove nothing if the whole folder has been removed meanwhile.
  return isWorkerDead();
}
