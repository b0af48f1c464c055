import { join } from 'node:path';
import { execa } from 'execa';
import { findProgram } from '../../src/support/programs.js';

/** Runs the real kubectl against a test cluster, with these objects as its `-f` input. */
export async function kubectl(cluster, args, objects) {
  const program = await findProgram('kubectl', { name: 'kubernetes-client', version: '1.34.3' });
  const access = [`--kubeconfig=${cluster.kubeconfig}`, `--cache-dir=${join(cluster.folder, 'kubectl-cache')}`];
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
  return (await execa(program, [...access, ...args, '-f', '-'], { input })).stdout;
}
