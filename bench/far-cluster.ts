import { writeFileSync } from 'node:fs';
import { execa } from 'execa';
import { startCluster } from '../test/helpers/cluster.js';
import { helmEnvironment, helmFolder } from '../test/helpers/helm.js';
import { startTcpProxy } from '../test/helpers/tcp-proxy.js';
import { seconds, withStack } from './measure.js';

/**
 * Runs `work` with a cluster that is `delayMs` away from the command line and from Helm, and has the Namespaces `ours`
 * and `theirs`. `helm` times one command. The `cluster` itself answers at once.
 */
export async function withFarCluster({ delayMs, controllers = ['garbage-collector'], env = {} }, work) {
  const cluster = await startCluster({ controllers });
  const proxy = Object.assign(await startTcpProxy(cluster.server), { delayMs });
  try {
    for (const name of ['ours', 'theirs'])
      await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    const kubeconfig = `${cluster.kubeconfig}-far`;
    const server = delayMs > 0 ? new URL(proxy.url).origin : cluster.server;
    writeFileSync(kubeconfig, JSON.stringify(cluster.config).replace(cluster.server, server));
    const program = `${await helmFolder(4)}/helm`;
    return await withStack({ ...helmEnvironment({ ...cluster, kubeconfig }), ...env }, (cli) => {
      const options = { cwd: cli.folder, env: cli.environment, extendEnv: false };
      return work({ cluster, proxy, cli, helm: (...args) => seconds(() => execa(program, args, options)) });
    });
  } finally {
    proxy.stop();
    await cluster.stop();
  }
}
