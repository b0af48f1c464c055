import { setTimeout as sleep } from 'node:timers/promises';
import { vi } from 'vitest';
import { startCluster } from '../cluster.js';
import { helmEnvironment } from '../helm.js';
import { startPostgres } from '../postgres.js';
import { startTcpProxy } from '../tcp-proxy.js';
import { API_FAULTS, startApiProxy } from './api-proxy.js';
import { thingIn } from './graphs.js';

/** PostgreSQL and a Kubernetes API server, each behind a proxy that the workers use, and the faults that they can have. */
export async function startService(journal, dice) {
  const [postgres, cluster] = await Promise.all([startPostgres(), startCluster({ controllers: [] })]);
  const databaseUrl = await postgres.newDatabase();
  const [database, api] = await Promise.all([startTcpProxy(databaseUrl), startApiProxy(cluster, journal, dice)]);
  const environment = helmEnvironment({ folder: cluster.folder, kubeconfig: api.kubeconfig });
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  const list = async (path) => (await cluster.request('GET', `/api/v1/namespaces/default/${path}`)).body.items;
  return {
    databaseUrl,
    workerOptions: { databaseUrl: database.url },
    kubeconfig: api.kubeconfig,
    /** By kind: its share of all faults, and a function that causes one and calls `count` if it has hit something. */
    faults: {
      databaseRestarts: [
        0.015,
        async (dice, count) => {
          await postgres.crash();
          await sleep(dice.between(0, 1500));
          await postgres.start();
          count();
        },
      ],
      silentConnections: [0.055, (_, count) => database.silenceOne() && count()],
      cutConnections: [0.48, (_, count) => database.cutOne() && count()],
      apiErrors: [0.4, (dice, count) => api.waiting() < 5 && api.inject(dice.pick(API_FAULTS), count)],
    },
    calm: api.calm,
    deletions: api.deletions,
    /** The things of which the cluster still has a ConfigMap, a hook or a record of Helm's. */
    async leftovers() {
      const objects = (await list('configmaps')).map(({ metadata }) => metadata.name);
      const releases = (await list('secrets?labelSelector=owner%3Dhelm')).map(({ metadata }) => metadata.labels.name);
      return [...new Set([...objects, ...releases].map(thingIn))];
    },
    async stop() {
      api.stop();
      database.stop();
      await Promise.all([postgres.stop(), cluster.stop()]);
    },
  };
}
