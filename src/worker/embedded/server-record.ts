import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, poll } from '../../support/index.js';
import { readProcessFile, signalGroup } from '../../support/processes/index.js';
import { replaceFile } from './home.js';

interface Content {
  ports: Record<string, number>;
  /** The key is the server's data file or folder, which is among its arguments. */
  pids: Record<string, number>;
}

/** The ports and process ids of a stack's servers, saved for the next stack. */
export class ServerRecord {
  readonly #file: string;
  readonly #content: Content;

  constructor(home: string) {
    this.#file = join(home, 'servers.json');
    this.#content = existsSync(this.#file) ? JSON.parse(readFileSync(this.#file, 'utf8')) : { ports: {}, pids: {} };
  }

  /** Kills servers that outlived an earlier stack. Two servers on one data file would corrupt it. */
  async endLeftovers(): Promise<void> {
    for (const [path, pid] of Object.entries(this.#content.pids)) {
      // The id may belong to another process by now.
      const isServer = (): boolean => readProcessFile(pid, 'cmdline').split('\0').includes(path);
      await poll(() => !(isServer() && signalGroup(pid, 'SIGKILL')), { everyMs: 10 });
    }
  }

  /** Returns the preferred port if it is free, else the last one used (so that links stay valid), else any free port. */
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
