import { join } from 'node:path';
import { execa } from 'execa';
import { installedProgram } from '../../src/support/programs.js';

/** Not the one on PATH, which may be a wrapper, or a version that takes several times as long. */
export const findKubectl = (onInstall) =>
  installedProgram('kubectl', { name: 'kubernetes-client', version: '1.34.3' }, onInstall);

/** The real kubectl and the flags that point it at a test cluster. */
export const kubectlCommand = async (cluster) => [
  await findKubectl(),
  `--kubeconfig=${cluster.kubeconfig}`,
  `--cache-dir=${join(cluster.folder, 'kubectl-cache')}`,
];

/** Runs kubectl with these objects as its `-f` input. */
export async function kubectl(cluster, args, objects) {
  const [program, ...access] = await kubectlCommand(cluster);
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
  return (await execa(program, [...access, ...args, '-f', '-'], { input })).stdout;
}
