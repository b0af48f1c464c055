import { findProgram } from '../../src/support/programs.js';
import { findRedisProgram } from '../../src/worker/embedded/redis-server.js';
import { findTemporal } from '../../src/worker/embedded/temporal-server.js';
import { helmFolder } from './helm.js';
import { findKubectl } from './kubectl.js';
import { findPostgres } from './postgres.js';

const PROGRAMS = [
  ['actionlint', 'actionlint', '1.7.12'],
  ['etcd', 'etcd', '3.4.16'],
  ['kube-apiserver', 'kubernetes-server', '1.34.3'],
  ['docker-compose', 'docker-compose', '5.5.1'],
  ['helm', 'kubernetes-helm', '4.2.0'],
  ['helmfile', 'helmfile', '1.5.2'],
  ['kustomize', 'kustomize', '5.8.1'],
];

/** Before the first test, so that a slow download does not count against a test's time. */
export default async function installPrograms() {
  await findTemporal(console.error);
  await findRedisProgram(console.error);
  await findPostgres(console.error);
  await findKubectl(console.error);
  for (const [program, name, version] of PROGRAMS) await findProgram(program, { name, version }, console.error);
  await helmFolder(3, console.error);
}
