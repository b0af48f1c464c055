// The parts of a kubeconfig that kubectl follows and the client library does not read.
import { type SpawnOptionsWithoutStdio, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Cluster, KubeConfig, User } from '@kubernetes/client-node';
import type { Json } from '../../model/core/index.js';

type RawUser = {
  tokenFile?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
};
type RawCluster = { extensions?: { name: string; extension: Json }[] };

export type RawKubeconfig = {
  users?: { name: string; user?: RawUser }[];
  clusters?: { name: string; cluster?: RawCluster }[];
};

type Headers = Record<string, string | string[]>;

const impersonation = new WeakMap<User, Headers>();
const pluginConfig = new WeakMap<Cluster, Json | undefined>();

/** Completes the users and clusters that the library has loaded from the file at `path`, whose content is `raw`. */
export function readExtras(config: KubeConfig, raw: RawKubeconfig, path: string): void {
  const beside = (file: string): string => resolve(dirname(path), file);
  for (const user of config.users) {
    const given = raw.users?.find((each) => each?.name === user.name)?.user ?? {};
    const { tokenFile } = given;
    if (tokenFile) Object.defineProperty(user, 'token', { get: () => readFileSync(beside(tokenFile), 'utf8').trim() });
    if (user.exec?.command?.includes('/')) user.exec.command = beside(user.exec.command);
    const extras = Object.entries(given['as-user-extra'] ?? {});
    impersonation.set(user, {
      ...(given['as-uid'] && { 'Impersonate-Uid': given['as-uid'] }),
      ...(given['as-groups']?.length && { 'Impersonate-Group': given['as-groups'] }),
      ...Object.fromEntries(extras.map(([key, values]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values])),
    });
  }
  for (const cluster of config.clusters) {
    const extensions = raw.clusters?.find((each) => each?.name === cluster.name)?.cluster?.extensions;
    pluginConfig.set(cluster, extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension);
  }
}

/** The headers for `as-uid`, `as-groups` and `as-user-extra`. The library sends only the one for `as`. */
export function impersonationHeaders(config: KubeConfig): Headers {
  const user = config.getCurrentUser();
  return (user && impersonation.get(user)) ?? {};
}

/** Gives the user's credential plugin, if there is one, the KUBERNETES_EXEC_INFO that kubectl would give it. */
export function informPlugin({ exec }: User, cluster: Cluster): void {
  if (!exec) return;
  const spec = { interactive: false, cluster: exec.provideClusterInfo ? clusterInfo(cluster) : undefined };
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec });
  exec.env = [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }];
}

const PLUGIN_CHARACTERS = 600;

/**
 * Calls `listener` with what a credential plugin has written to standard error so far, such as a device code to log in
 * with. kubectl shows that, and the library keeps it until the plugin has failed.
 */
export function onPluginOutput(config: KubeConfig, listener: (text: string) => void): void {
  const { authenticators } = config as unknown as { authenticators: { execFn?: unknown }[] };
  for (const authenticator of authenticators.filter(({ execFn }) => execFn)) {
    authenticator.execFn = (command: string, args: string[], options: SpawnOptionsWithoutStdio) => {
      const plugin = spawn(command, args, options);
      let text = '';
      plugin.stderr.on('data', (chunk) => {
        text = (text + chunk).slice(-PLUGIN_CHARACTERS);
        listener(stripVTControlCharacters(text).replace(/\s+/g, ' ').trim());
      });
      return plugin;
    };
  }
}

const clusterInfo = (cluster: Cluster): object => ({
  server: cluster.server,
  'tls-server-name': cluster.tlsServerName,
  'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
  'certificate-authority-data': cluster.caData ?? (cluster.caFile && readFileSync(cluster.caFile, 'base64')),
  'proxy-url': cluster.proxyUrl,
  config: pluginConfig.get(cluster) ?? null,
});
