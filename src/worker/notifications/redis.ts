import { Cluster, Redis } from 'ioredis';

export const RECONNECT_MS = 500;
const COMMAND_TIMEOUT_MS = 5000;

export type RedisConnection = Redis | Cluster;

export interface RedisServer {
  /** The prefix of BullMQ's keys. */
  prefix: string;
  /** A connection whose commands fail at once while Redis is away. */
  producer(): RedisConnection;
  /** A connection whose commands wait for Redis. */
  consumer(): RedisConnection;
}

const RECONNECT_AND_RESEND = 2;

/** A failover makes the old primary a replica, and leaves its connections open. The address leads to the new one. */
const reconnectOnError = ({ message }: Error): false | typeof RECONNECT_AND_RESEND =>
  /\b(READONLY|UNBLOCKED)\b/.test(message) && RECONNECT_AND_RESEND;

/** Asks the server whether it runs in cluster mode, which needs another client. Throws if it cannot be reached. */
export async function findRedis(url: string): Promise<RedisServer> {
  const probe = new Redis(url, { lazyConnect: true, retryStrategy: null, commandTimeout: COMMAND_TIMEOUT_MS });
  let cause: unknown;
  probe.on('error', (error) => {
    cause ??= error;
  });
  const info = await probe
    .connect()
    .then(() => probe.info())
    .catch((error: unknown) => {
      throw new Error('Redis cannot be reached; notifications wait in the store', { cause: cause ?? error });
    })
    .finally(() => probe.disconnect());

  const retryStrategy = (): number => RECONNECT_MS;
  if (!info.includes('cluster_enabled:1')) {
    const common = { retryStrategy, reconnectOnError };
    return {
      prefix: 'bull',
      producer: () => new Redis(url, { ...common, enableOfflineQueue: false, commandTimeout: COMMAND_TIMEOUT_MS }),
      consumer: () => new Redis(url, { ...common, maxRetriesPerRequest: null }),
    };
  }
  const { host, port, username, password, tls } = probe.options;
  const connect = (enableOfflineQueue: boolean, commandTimeout?: number): Cluster =>
    new Cluster([{ host, port }], {
      enableOfflineQueue,
      clusterRetryStrategy: retryStrategy,
      // TLS certificates name hosts, and the client would connect to their addresses.
      dnsLookup: (address, done) => done(null, address),
      redisOptions: { username, password, tls, commandTimeout, maxRetriesPerRequest: null },
    });
  // The braces put all keys into one hash slot, as BullMQ's scripts need.
  return { prefix: '{coppice}', producer: () => connect(false, COMMAND_TIMEOUT_MS), consumer: () => connect(true) };
}
