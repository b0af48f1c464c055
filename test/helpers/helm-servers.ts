import { delimiter } from 'node:path';
import { afterAll, beforeAll, vi } from 'vitest';
import { startCluster } from './cluster.js';
import { startCoppice } from './coppice.js';
import { helmEnvironment, helmFolder } from './helm.js';

export let cluster;
export let coppice;

/** Runs a cluster, and a worker whose Helm reaches it, around the calling file's tests. */
export function useHelmServers(major = 4) {
  beforeAll(async () => {
    vi.stubEnv('PATH', `${await helmFolder(major)}${delimiter}${process.env.PATH}`);
    cluster = await startCluster();
    for (const [name, value] of Object.entries(helmEnvironment(cluster))) vi.stubEnv(name, value);
    coppice = await startCoppice();
  });
  afterAll(async () => {
    await coppice?.stop();
    await cluster?.stop();
  });
}
