import { cached } from '../../model/core/index.js';
import type { Target } from '../objects/object.js';
import { Connection } from './connection.js';
import { KubeconfigError, kubeconfigStamp, loadKubeconfig } from './kubeconfig.js';
import { abortable } from './shared-call.js';

/** The context no longer leads to the recorded cluster. */
class WrongClusterError extends Error {
  override name = 'WrongClusterError';
}

const connections = new Map<string | undefined, Promise<Connection>>();
let stamp = '';
/** The connections that `connectTo` has just returned. Steps that start together share one look at the kubeconfig. */
const justUsed = new Map<string, Connection>();
const JUST_USED_MS = 20;

/**
 * Returns the cached connection for a context, or for the current one. The cache is dropped when a kubeconfig file
 * changes. Sends no request.
 */
export function connectKube(context?: string): Promise<Connection> {
  const now = kubeconfigStamp();
  if (now !== stamp) closeConnections();
  stamp = now;
  return cached(connections, context, () => open(context));
}

async function open(context: string | undefined): Promise<Connection> {
  const config = await loadKubeconfig(context);
  return context === undefined ? connectKube(config.currentContext) : new Connection(config);
}

/**
 * Returns a connection that is confirmed to lead to the recorded cluster. It tries the recorded context and then, since
 * contexts get renamed, the current one.
 */
export async function connectTo(target: Target, signal?: AbortSignal): Promise<Connection> {
  const known = justUsed.get(target.context);
  if (known?.identity.stillTrusts(target.cluster)) return known;
  const checked = async (context?: string): Promise<Connection> => {
    const connection = await connectKube(context);
    if (!connection.identity.stillTrusts(target.cluster)) await confirmCluster(connection, target.cluster, signal);
    return connection;
  };
  try {
    const connection = await checked(target.context);
    if (justUsed.size === 0) setTimeout(() => justUsed.clear(), JUST_USED_MS).unref();
    justUsed.set(target.context, connection);
    return connection;
  } catch (error) {
    if (!(error instanceof KubeconfigError || error instanceof WrongClusterError)) throw error;
    return checked().catch(() => Promise.reject(error));
  }
}

/**
 * Throws unless the server is the given cluster. Call it before trusting a "not found", which any other cluster would
 * answer too.
 */
export async function confirmCluster(connection: Connection, cluster: string, signal?: AbortSignal): Promise<void> {
  const what = `the cluster at ${connection.transport.server.origin} cannot be reached`;
  if (await abortable(connection.identity.is(cluster), signal, what)) return;
  connection.discovery.forget();
  throw new WrongClusterError(
    `context ${connection.description} leads to another cluster than the recorded one, ${cluster}. ` +
      'Point the context at that cluster again, resume with another context or, if the cluster no longer exists, skip the item',
  );
}

export function closeConnections(): void {
  for (const connection of connections.values()) {
    connection.then(({ transport }) => transport.close()).catch(() => undefined);
  }
  connections.clear();
  justUsed.clear();
}
