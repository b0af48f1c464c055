import type { Socket } from 'node:net';
import { poll } from '../../support/index.js';
import type { CommandMessage, Hello, StackMessage, StackUse, Welcome } from '../../support/stack/index.js';
import { answerCalls, Messages, sendMessage } from '../../support/stack/index.js';
import type { TemporalCalls } from '../../support/temporal/index.js';

export interface Guest {
  /** Aborted when the command's connection closes. */
  signal: AbortSignal;
  onNotice(text: string): void;
}

export interface Host {
  /** Waits until the stack can be used. */
  welcome(): Promise<Welcome>;
  calls(): Promise<TemporalCalls>;
  /** Waits until the store is ready for this use. Returns what to do when the command says goodbye. */
  enter(use: StackUse | undefined, guest: Guest): Promise<() => Promise<void>>;
  isBusy(): Promise<boolean>;
  /** The hash of the environment that a background stack was started in. */
  environment?: string;
}

/** An idle stack stays this long, for the next command of a script. */
const LINGER_MS = 3000;
const IDLE_CHECK_MS = 100;
const SETTLE_MS = 700;

/** The commands that use the stack. They decide when a background stack is no longer needed. */
export class Clients {
  readonly #sockets = new Set<Socket>();
  readonly #host: Host;
  #neededAt = Date.now();
  #makingWay = false;
  #closed = false;

  constructor(host: Host) {
    this.#host = host;
  }

  admit(socket: Socket): void {
    if (this.#closed || this.#makingWay) return void socket.destroy();
    this.#sockets.add(socket);
    const gone = new AbortController();
    socket.on('close', () => {
      this.#sockets.delete(socket);
      this.#neededAt = Date.now();
      gone.abort();
    });
    let onGoodbye: (() => Promise<void>) | undefined;
    const messages = new Messages(socket);
    let isGreeted = false;
    messages.on<CommandMessage>(async (message) => {
      try {
        if ('goodbye' in message) await onGoodbye?.().finally(() => socket.destroy());
        else if (!isGreeted) {
          isGreeted = true;
          onGoodbye = await this.#greet(socket, messages, message, gone.signal);
        }
      } catch (error) {
        hangUp(socket, (error as Error).message);
      }
    });
  }

  async #greet(
    socket: Socket,
    messages: Messages,
    hello: Hello,
    signal: AbortSignal,
  ): Promise<(() => Promise<void>) | undefined> {
    const host = this.#host;
    const welcoming = host.welcome().catch(() => undefined);
    const unsuitable = host.environment !== undefined && host.environment !== (hello.environment ?? host.environment);
    if (unsuitable && (await welcoming) && (await this.#hasNothingBut(socket))) {
      this.#makingWay = true;
      return undefined;
    }
    const onGoodbye = await host.enter(hello.use, {
      signal,
      onNotice: (notice) => sendMessage<StackMessage>(socket, { notice }),
    });
    const welcome = await welcoming;
    if (!welcome) return void socket.destroy();
    answerCalls(socket, messages, await host.calls());
    sendMessage<StackMessage>(socket, welcome);
    return onGoodbye;
  }

  async #hasNothingBut(socket: Socket): Promise<boolean> {
    const alone = (): boolean => this.#sockets.size === 1 && this.#sockets.has(socket);
    // A run that the previous command saw end can look busy for a moment longer.
    const isSettled = async (): Promise<boolean> => !alone() || !(await this.#host.isBusy());
    return (await poll(isSettled, { everyMs: IDLE_CHECK_MS, patienceMs: SETTLE_MS })) === true && alone();
  }

  /** Resolves once there has been no client and no work for a while, or a command needs another stack. */
  async untilUnneeded(): Promise<void> {
    this.#neededAt = Date.now();
    const unused = (): boolean => this.#sockets.size === 0 && Date.now() - this.#neededAt >= LINGER_MS;
    const isUnneeded = async (): Promise<boolean> => {
      if (unused()) {
        if (await this.#host.isBusy()) this.#neededAt = Date.now();
        // A command may have connected while `isBusy` ran.
        this.#makingWay ||= unused();
      }
      return this.#makingWay || this.#closed;
    };
    await poll(isUnneeded, { everyMs: IDLE_CHECK_MS });
  }

  close(failure?: string): void {
    this.#closed = true;
    for (const socket of this.#sockets) hangUp(socket, failure);
  }
}

function hangUp(socket: Socket, failure?: string): void {
  if (failure) sendMessage<StackMessage>(socket, { failure });
  socket.destroySoon();
}
