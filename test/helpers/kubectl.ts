import { join } from 'node:path';
import { execa } from 'execa';
import { findProgram } from '../../src/support/programs.js';

/** The real kubectl and the flags that point it at a test cluster. */
export const kubectlCommand = async (cluster) => [
  await findProgram('kubectl', { name: 'kubernetes-client', version: '1.34.3' }),
  `--kubeconfig=${cluster.kubeconfig}`,
  `--cache-dir=${join(cluster.folder, 'kubectl-cache')}`,
];

/** Runs kubectl with these objects as its `-f` input. */
export async function kubectl(cluster, args, objects) {
  const [program, ...access] = await kubectlCommand(cluster);
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
  return (await execa(program, [...access, ...args, '-f', '-'], { input })).stdout;
}
