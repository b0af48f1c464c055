import { readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { setting } from '../../support/index.js';
import { informPlugin, type RawKubeconfig, readExtras } from './kubeconfig-extras.js';
import { proxyFromEnvironment } from './proxy.js';

/** The kubeconfig is missing, unreadable, or lacks what was asked for. */
export class KubeconfigError extends Error {
  override name = 'KubeconfigError';
}

const kubeconfigPaths = (): string[] =>
  setting('KUBECONFIG')?.split(delimiter).filter(Boolean) ?? [join(homedir(), '.kube', 'config')];

const hasContent = (path: string): boolean => Boolean(statSync(path, { throwIfNoEntry: false })?.size);

export const hasKubeconfig = (): boolean => kubeconfigPaths().some(hasContent);

/** Returns a text that changes whenever a kubeconfig file does. It is cheap enough to call before every step. */
export function kubeconfigStamp(): string {
  const stamp = (path: string): string => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return `${path}:${stats?.ino}:${stats?.ctimeMs}:${stats?.size}`;
  };
  return kubeconfigPaths().map(stamp).join();
}

/**
 * Loads the kubeconfig and selects `context`, or the current one. Unlike the library, it merges files as kubectl does:
 * missing and empty files are skipped, and the first entry with a given name wins.
 */
export async function loadKubeconfig(context?: string): Promise<KubeConfig> {
  const [{ KubeConfig }, { load }] = await Promise.all([
    import('@kubernetes/client-node/dist/config.js'),
    import('js-yaml'),
  ]);
  const config = new KubeConfig();
  const paths = kubeconfigPaths();
  const present = paths.filter(hasContent);
  for (const path of present) {
    const file = new KubeConfig();
    try {
      const raw = load(readFileSync(path, 'utf8')) as RawKubeconfig | undefined;
      if (!raw) continue;
      // As in kubectl, an incomplete entry matters only to the context that uses it.
      file.loadFromFile(path, { onInvalidEntry: 'filter' });
      readExtras(file, raw, path);
    } catch (error) {
      // Only the first line of the error is kept, because the others quote the file and may show credentials.
      throw new KubeconfigError(`the kubeconfig ${path} cannot be read: ${(error as Error).message.split('\n')[0]}`);
    }
    config.clusters.push(...file.clusters);
    config.users.push(...file.users);
    config.contexts.push(...file.contexts);
    config.currentContext ||= file.currentContext;
  }
  if (present.length === 0) {
    if (!setting('KUBERNETES_SERVICE_HOST') || setting('KUBECONFIG')) {
      throw new KubeconfigError(`the worker has no kubeconfig at ${paths.join(' or ')}. Set KUBECONFIG for it`);
    }
    config.loadFromCluster();
  }
  select(config, context ?? config.currentContext);
  return config;
}

/** A context can also be named by its server's address, as Landscaper's Targets do. The current context is preferred. */
function contextOfServer(config: KubeConfig, address: string): string | undefined {
  const plain = (server = ''): string => server.replace(/(:443)?\/*$/, '');
  const leadsThere = (name: string): boolean =>
    plain(config.getCluster(config.getContextObject(name)?.cluster ?? '')?.server) === plain(address);
  return [config.currentContext, ...config.contexts.map(({ name }) => name)].find(leadsThere);
}

function select(config: KubeConfig, context: string | undefined): void {
  const known = `It has: ${config.contexts.map(({ name }) => name).join(', ') || 'none'}`;
  if (!context) throw new KubeconfigError(`the kubeconfig has no current context, so pass --context. ${known}`);
  const name = config.getContextObject(context) ? context : contextOfServer(config, context);
  if (!name) {
    const wanted = /^https?:\/\//.test(context) ? `for the server ${context}` : context;
    throw new KubeconfigError(`the kubeconfig has no context ${wanted}. ${known}`);
  }
  config.setCurrentContext(name);
  const cluster = config.getCurrentCluster();
  if (!cluster || !URL.canParse(cluster.server)) {
    throw new KubeconfigError(`the kubeconfig has no server address for context ${context}`);
  }
  const user = config.getCurrentUser();
  if (user) informPlugin(user, cluster);
  Object.assign(cluster, { proxyUrl: cluster.proxyUrl ?? proxyFromEnvironment(new URL(cluster.server)) });
  // The library refuses plain HTTP, as `kubectl proxy` serves it, without this.
  if (cluster.server.startsWith('http:')) Object.assign(cluster, { skipTLSVerify: true });
}
