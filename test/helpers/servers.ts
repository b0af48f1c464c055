import { delimiter } from 'node:path';
import { afterAll, beforeAll, vi } from 'vitest';
import { startCluster } from './cluster.js';
import { startCoppice } from './coppice.js';
import { helmEnvironment, helmFolder } from './helm.js';

export let cluster;
export let coppice;

/**
 * Runs a cluster, and a worker that reaches it, around the calling file's tests. `helm` is the major version of the
 * worker's Helm. `cluster` and `worker` are options for those two.
 */
export function useServers({ helm = 4, cluster: clusterOptions = {}, worker = {} } = {}) {
  beforeAll(async () => {
    vi.stubEnv('PATH', `${await helmFolder(helm)}${delimiter}${process.env.PATH}`);
    cluster = await startCluster(clusterOptions);
    for (const [name, value] of Object.entries(helmEnvironment(cluster))) vi.stubEnv(name, value);
    coppice = await startCoppice({ worker });
  });
  afterAll(async () => {
    await coppice?.stop();
    await cluster?.stop();
  });
}
