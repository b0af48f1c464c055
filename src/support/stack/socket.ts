// Commands and the stack exchange lines of JSON over a socket in the private home. The connection stays open for as long
// as the command needs the stack, so the stack also notices when a command is killed. Once it is welcome, the
// command also makes its calls to Temporal over it (relay.ts).
import { once } from 'node:events';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import type { TemporalCalls } from '../temporal/index.js';
import { Messages, sendMessage } from './messages.js';
import { relayedCalls } from './relay.js';
import type { StackSettings } from './settings.js';
import { StackError } from './stack-error.js';

export interface StackAddress {
  address: string;
  uiUrl: string;
  namespace: string;
  encryptionKey: string;
}

/** Whether a command only reads the store or may write to it. In a cluster, only the second needs the turn. */
export type StackUse = 'look' | 'change';

/** A command's first message. */
export interface Hello {
  /** The hash of the command's environment. An idle stack with another one exits, so that the command can start its own. */
  environment?: string;
  use?: StackUse;
}

/** After a goodbye, the stack gives back a turn that it no longer needs, and then closes the connection. */
export type CommandMessage = Hello | { goodbye: true };
export type StackMessage = Welcome | { notice: string } | { failure: string };

export interface Welcome {
  stack: StackAddress;
  settings: StackSettings;
  /** Whether the stack is `coppice dev`. */
  foreground: boolean;
}

export interface Visit extends Welcome {
  calls: TemporalCalls;
  /** Resolves when the connection closes, with the stack's reason if it gave one. */
  closed: Promise<string | undefined>;
  leave(): void;
  sayGoodbye(): Promise<unknown>;
}

const SOCKET_NAME = 'stack.sock';
const LONGEST_SOCKET_PATH_BYTES = 100;
const ANSWER_TIMEOUT_MINUTES = 10;

export const socketFile = (home: string): string => join(home, SOCKET_NAME);

/** Call it only with the home's lock: it removes an existing socket file as the leftover of a dead stack. */
export async function listen(home: string, onClient: (socket: Socket) => void): Promise<Server> {
  rmSync(socketFile(home), { force: true });
  const server = createServer((socket) => onClient(socket.on('error', () => {})));
  await withSocketPath(home, (path) => once(server.listen(path), 'listening'));
  return server;
}

/** Returns undefined if no stack listens. */
export function dial(home: string): Promise<Socket | undefined> {
  return withSocketPath(home, (path) => {
    const socket = connect(path).on('error', () => {});
    return once(socket, 'connect').then(
      () => socket,
      () => undefined,
    );
  });
}

/** Waits until the stack is ready for the command. Returns undefined if there is no stack, or it is shutting down. */
export async function visit(home: string, hello: Hello, onNotice?: (text: string) => void): Promise<Visit | undefined> {
  const socket = await dial(home);
  if (!socket) return undefined;
  let failure: string | undefined;
  const closed = new Promise<string | undefined>((resolve) => socket.once('close', () => resolve(failure)));
  const leave = (): void => void socket.destroy();
  socket.setTimeout(ANSWER_TIMEOUT_MINUTES * 60_000, () => {
    failure = `The embedded stack for ${home} does not answer. Is its process suspended?`;
    leave();
  });
  const messages = new Messages(socket);
  const welcome = await new Promise<Welcome | undefined>((resolve) => {
    messages.on<StackMessage>((message) => {
      if ('notice' in message) onNotice?.(message.notice);
      else if ('failure' in message) failure = message.failure;
      else if ('stack' in message) resolve(message);
    });
    void closed.then(() => resolve(undefined));
    sendMessage(socket, hello);
  });
  socket.setTimeout(0);
  if (!welcome && failure) throw new StackError(failure);
  const sayGoodbye = (): Promise<unknown> => {
    sendMessage<CommandMessage>(socket, { goodbye: true });
    return closed;
  };
  return welcome && { ...welcome, calls: relayedCalls(socket, messages), closed, leave, sayGoodbye };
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
