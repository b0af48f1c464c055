import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../support/index.js';
import { readProcessFile, signalGroup } from '../../support/processes/index.js';
import { replaceFile } from './home.js';

interface Content {
  ports: Record<string, number>;
  /** By the file or folder that the server has among its arguments. */
  pids: Record<string, number>;
}

/** What one stack leaves for the next about its servers. */
export class ServerRecord {
  readonly #file: string;
  readonly #content: Content;

  constructor(home: string) {
    this.#file = join(home, 'servers.json');
    this.#content = existsSync(this.#file) ? JSON.parse(readFileSync(this.#file, 'utf8')) : { ports: {}, pids: {} };
  }

  /** Ends servers that outlived their stack and its guard: two on one file would corrupt it. */
  async endLeftovers(): Promise<void> {
    for (const [path, pid] of Object.entries(this.#content.pids)) {
      // The id may belong to another process by now.
      while (readProcessFile(pid, 'cmdline').split('\0').includes(path) && signalGroup(pid, 'SIGKILL')) await sleep(10);
    }
  }

  /** The preferred port, else the one of last time, so that printed links stay valid, else any free one. */
  async port(name: string, preferred?: number): Promise<number> {
    const candidates = [preferred, this.#content.ports[name]].filter((port) => port !== undefined);
    const port = await freePort(...candidates);
    this.#content.ports[name] = port;
    return port;
  }

  started(path: string, pid: number): void {
    this.#content.pids[path] = pid;
    replaceFile(this.#file, JSON.stringify(this.#content));
  }
}
