import { readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { setting } from '../../support/index.js';
import { proxyFromEnvironment } from './proxy.js';

/** The kubeconfig is missing, unreadable, or lacks what was asked for. */
export class KubeconfigError extends Error {
  override name = 'KubeconfigError';
}

const kubeconfigPaths = (): string[] =>
  setting('KUBECONFIG')?.split(delimiter).filter(Boolean) ?? [join(homedir(), '.kube', 'config')];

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
  const { KubeConfig } = await import('@kubernetes/client-node');
  const config = new KubeConfig();
  const paths = kubeconfigPaths();
  const present = paths.filter((path) => statSync(path, { throwIfNoEntry: false })?.size);
  for (const path of present) {
    const file = new KubeConfig();
    try {
      file.loadFromFile(path);
      await completeUsers(file, path);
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

type RawUser = { name: string; user?: { tokenFile?: string } };

/** What kubectl does for a user and the library does not. */
async function completeUsers(config: KubeConfig, path: string): Promise<void> {
  const { load } = await import('js-yaml');
  const raw = (load(readFileSync(path, 'utf8')) as { users?: RawUser[] }).users;
  const beside = (file: string): string => resolve(dirname(path), file);
  for (const [index, user] of config.users.entries()) {
    const tokenFile = raw?.[index]?.user?.tokenFile;
    if (tokenFile) {
      Object.defineProperty(user, 'token', { get: () => readFileSync(beside(tokenFile), 'utf8').trim() });
    }
    const { exec } = user;
    if (!exec) continue;
    if (exec.command?.includes('/')) exec.command = beside(exec.command);
    const info = { apiVersion: exec.apiVersion, kind: 'ExecCredential', spec: { interactive: false } };
    exec.env = [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify(info) }];
  }
}

function select(config: KubeConfig, context: string | undefined): void {
  const known = `It has: ${config.contexts.map(({ name }) => name).join(', ') || 'none'}`;
  if (!context) throw new KubeconfigError(`the kubeconfig has no current context, so pass --context. ${known}`);
  if (!config.getContextObject(context))
    throw new KubeconfigError(`the kubeconfig has no context ${context}. ${known}`);
  config.setCurrentContext(context);
  const cluster = config.getCurrentCluster();
  if (!cluster || !URL.canParse(cluster.server)) {
    throw new KubeconfigError(`the kubeconfig has no server address for context ${context}`);
  }
  Object.assign(cluster, { proxyUrl: cluster.proxyUrl ?? proxyFromEnvironment(new URL(cluster.server)) });
  // The library refuses plain HTTP, as `kubectl proxy` serves it, without this.
  if (cluster.server.startsWith('http:')) Object.assign(cluster, { skipTLSVerify: true });
}
