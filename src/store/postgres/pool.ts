import type { Socket } from 'node:net';
import type { PostgresPool, PostgresPoolClient } from 'kysely';
import type pg from 'pg';
import { poll } from '../../support/index.js';

const CONNECT_MS = 8000;
const FULL_POLL_MS = 200;
// A connection that only reads never learns that its server has become a standby.
const LIFETIME_S = 300;
const KEEP_ALIVE_MS = 10_000;
const READ_ONLY = '25006';
const TOO_MANY_CONNECTIONS = '53300';
const DRIVER_TIMEOUT = 'Query read timeout';

/**
 * Connections that follow a failover. Once one of them goes silent or turns out to be read-only, none that was open
 * by then is used again, and new ones go to wherever the address leads now.
 */
export class Pool {
  readonly #pool: pg.Pool;
  readonly #openedIn = new WeakMap<pg.PoolClient, number>();
  #failovers = 0;

  constructor(
    driver: typeof pg,
    url: string,
    max: number,
    readonly description: string,
  ) {
    const types = new driver.TypeOverrides();
    types.setTypeParser(driver.types.builtins.INT8, Number);
    this.#pool = new driver.Pool({
      connectionString: url,
      max,
      types,
      keepAlive: true,
      keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
      connectionTimeoutMillis: CONNECT_MS,
      maxLifetimeSeconds: LIFETIME_S,
    });
    // A lost connection fails the query that uses it, which is retried. Without a listener, the event would end the process.
    this.#pool.on('error', () => {});
    this.#pool.on('connect', (client) => {
      this.#openedIn.set(client, this.#failovers);
      client.on('error', () => {});
      // After its goodbye, the driver would wait for the server to hang up, which a silent one never does.
      const { stream } = (client as unknown as { connection: { stream: Socket } }).connection;
      stream.once('finish', () => stream.destroy());
    });
  }

  /** How many callers wait for a connection. */
  get waiting(): number {
    return this.#pool.waitingCount;
  }

  async end(): Promise<void> {
    if (!this.#pool.ending) await this.#pool.end();
  }

  /** Connections for Kysely, on which the driver gives up a query after `timeoutMs`. */
  withTimeout(timeoutMs: number): PostgresPool['connect'] {
    return async () => {
      const client = await this.#take();
      const query = (text: string, values: unknown[]): Promise<unknown> =>
        client.query({ text, values, query_timeout: timeoutMs } as pg.QueryConfig).catch((error: pg.DatabaseError) => {
          const isSilent = error.message === DRIVER_TIMEOUT;
          if (!isSilent && error.code !== READ_ONLY) throw error;
          if (this.#isCurrent(client)) this.#failovers++;
          void client.end();
          throw isSilent ? new Error(`${this.description} has stopped answering`) : error;
        });
      return { query, release: () => client.release(!this.#isCurrent(client)) } as PostgresPoolClient;
    };
  }

  #isCurrent(client: pg.PoolClient): boolean {
    return this.#openedIn.get(client) === this.#failovers;
  }

  /** If the server takes no more connections, this waits for one of those that the pool has. */
  async #take(): Promise<pg.PoolClient> {
    const until = Date.now() + CONNECT_MS;
    const connect = async (): Promise<pg.PoolClient | undefined> => {
      const client = await this.#pool.connect().catch((error: pg.DatabaseError) => {
        if (error.code !== TOO_MANY_CONNECTIONS || Date.now() > until) throw error;
        return undefined;
      });
      if (!client || this.#isCurrent(client)) return client;
      client.release(true);
      return connect();
    };
    return poll(connect, { everyMs: FULL_POLL_MS });
  }
}
