// Commands and the stack talk over a socket in the private home: one line of JSON each way. The connection then stays
// open for as long as the command needs the stack, so a command that is killed lets go of it too.
import { once } from 'node:events';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Settings } from './settings.js';
import { StackError } from './stack-error.js';

export interface StackAddress {
  address: string;
  uiUrl: string;
  namespace: string;
  encryptionKey: string;
}

/** From a command. An idle stack that was started in another environment hangs up and exits, to make way. */
export interface Hello {
  /** Left out by a command that takes the stack as it is. */
  environment?: string;
}

export interface Welcome {
  stack: StackAddress;
  settings: Settings;
  /** It is `coppice dev`. */
  foreground: boolean;
}

export interface Visit extends Welcome {
  closed: Promise<void>;
  leave(): void;
}

const SOCKET_NAME = 'stack.sock';
const LONGEST_SOCKET_PATH_BYTES = 100;
const ANSWER_TIMEOUT_MINUTES = 10;

export const socketFile = (home: string): string => join(home, SOCKET_NAME);

/** Only for the holder of the home's lock: a socket that is there already is a dead stack's. */
export async function listen(home: string, onClient: (socket: Socket) => void): Promise<Server> {
  rmSync(socketFile(home), { force: true });
  const server = createServer((socket) => onClient(socket.on('error', () => {})));
  await withSocketPath(home, (path) => once(server.listen(path), 'listening'));
  return server;
}

/** Nothing where no stack listens. */
export function dial(home: string): Promise<Socket | undefined> {
  return withSocketPath(home, (path) => {
    const socket = connect(path).on('error', () => {});
    return once(socket, 'connect').then(
      () => socket,
      () => undefined,
    );
  });
}

/** Waits until the stack is ready. Nothing where there is none, or it is on its way out. */
export async function visit(home: string, hello: Hello): Promise<Visit | undefined> {
  const socket = await dial(home);
  if (!socket) return undefined;
  const closed = new Promise<void>((resolve) => socket.once('close', () => resolve()));
  const leave = (): void => void socket.destroy();
  send(socket, hello);
  let silent = false;
  socket.setTimeout(ANSWER_TIMEOUT_MINUTES * 60_000, () => {
    silent = true;
    leave();
  });
  const welcome = await receive<Welcome>(socket);
  socket.setTimeout(0);
  if (silent) throw new StackError(`The embedded stack for ${home} does not answer. Is its process suspended?`);
  return welcome && { ...welcome, closed, leave };
}

export const send = (socket: Socket, message: Hello | Welcome): void =>
  void socket.write(`${JSON.stringify(message)}\n`);

/** Nothing where the other side hangs up first. */
export function receive<T extends Hello | Welcome>(socket: Socket): Promise<T | undefined> {
  return new Promise<string>((resolve, reject) => {
    createInterface(socket).once('line', resolve).on('error', reject);
    socket.once('close', reject);
  })
    .then(JSON.parse)
    .catch(() => undefined);
}

// The system limits the length of a socket's path, so a long home is reached through a short link.
async function withSocketPath<T>(home: string, use: (path: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(socketFile(home)) <= LONGEST_SOCKET_PATH_BYTES) return use(socketFile(home));
  const folder = mkdtempSync('/tmp/coppice-');
  try {
    symlinkSync(home, join(folder, 'home'));
    return await use(socketFile(join(folder, 'home')));
  } finally {
    rmSync(folder, { recursive: true });
  }
}
