import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Hello, receive, send, type Welcome } from './channel.js';

export interface Host {
  /** Waits until the stack can be used. */
  welcome(): Promise<Welcome>;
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

  async admit(socket: Socket): Promise<void> {
    if (this.#closed || this.#makingWay) return void socket.destroy();
    this.#sockets.add(socket);
    socket.on('close', () => {
      this.#sockets.delete(socket);
      this.#neededAt = Date.now();
    });
    const hello = await receive<Hello>(socket);
    const welcome = await this.#host.welcome().catch(() => undefined);
    if (!hello || !welcome) return void socket.destroy();
    const { environment } = this.#host;
    const unsuitable = environment !== undefined && environment !== (hello.environment ?? environment);
    if (unsuitable && (await this.#hasNothingBut(socket))) this.#makingWay = true;
    else send(socket, welcome);
  }

  async #hasNothingBut(socket: Socket): Promise<boolean> {
    const alone = (): boolean => this.#sockets.size === 1 && this.#sockets.has(socket);
    // A run that the previous command saw end can look busy for a moment longer.
    for (const settledAt = Date.now() + SETTLE_MS; alone(); await sleep(IDLE_CHECK_MS)) {
      if (!(await this.#host.isBusy())) return alone();
      if (Date.now() >= settledAt) break;
    }
    return false;
  }

  /** Resolves once there has been no client and no work for a while, or a command needs another stack. */
  async untilUnneeded(): Promise<void> {
    this.#neededAt = Date.now();
    while (!this.#makingWay && !this.#closed) {
      await sleep(IDLE_CHECK_MS);
      const unused = (): boolean => this.#sockets.size === 0 && Date.now() - this.#neededAt >= LINGER_MS;
      if (!unused()) continue;
      if (await this.#host.isBusy()) this.#neededAt = Date.now();
      // A command may have come while the worker was asked.
      this.#makingWay ||= unused();
    }
  }

  close(): void {
    this.#closed = true;
    for (const socket of this.#sockets) socket.destroy();
  }
}
