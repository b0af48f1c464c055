import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { State } from '@temporalio/worker';
import { prometheusContentType } from 'prom-client';
import { type Db, ping } from '../../store/index.js';
import { sdkMetrics } from '../logs.js';
import type { DeliveryQueue } from '../notifications/delivery-queue.js';
import { SettingError } from '../setting-error.js';
import type { Metrics } from './metrics.js';

const PATIENCE_MS = 3000;

export interface Monitored {
  workerState(): State;
  client: Client;
  db: Db;
  queues: DeliveryQueue[];
  metrics: Metrics;
}

interface Page {
  status: number;
  type: string;
  body: string;
}

/** Returns undefined if the answer fails or is late. */
const within = <T>(answer: Promise<T>): Promise<T | undefined> =>
  Promise.race([answer.catch(() => undefined), sleep(PATIENCE_MS, undefined, { ref: false })]);

const verdict = (checks: Record<string, boolean>): Page => ({
  status: Object.values(checks).every(Boolean) ? 200 : 503,
  type: 'application/json',
  body: `${JSON.stringify(checks)}\n`,
});

async function pageAt(
  path: string | undefined,
  { workerState, client, db, queues, metrics }: Monitored,
): Promise<Page> {
  if (path === '/metrics') {
    const [own, ofSdk = ''] = await Promise.all([metrics.text(db, queues, within), within(sdkMetrics())]);
    return { status: 200, type: prometheusContentType, body: own + ofSdk };
  }
  // Restarting the worker does not mend an outage of Temporal or the store, so health does not depend on them.
  if (path === '/healthz') return verdict({ worker: workerState() !== 'FAILED' });
  if (path !== '/readyz') return { status: 404, type: 'text/plain', body: 'See /metrics, /healthz and /readyz\n' };
  // Readiness does not depend on Redis, because runs go on without it.
  const [store, temporal] = await Promise.all([
    within(ping(db)),
    within(client.withDeadline(Date.now() + PATIENCE_MS, () => client.workflowService.getSystemInfo({}))),
  ]);
  return verdict({ worker: workerState() === 'RUNNING', store: Boolean(store), temporal: Boolean(temporal) });
}

/** Serves /metrics, /healthz and /readyz. */
export async function startMonitor(address: string, monitored: Monitored): Promise<Server> {
  const [, host = '127.0.0.1', port] = /^(?:\[?([^[\]]+?)\]?:)?(\d{1,5})$/.exec(address) ?? [];
  if (!port) throw new SettingError('COPPICE_MONITOR_ADDRESS must be a port, or a host and port such as 0.0.0.0:9464');
  const server = createServer((request, response) => {
    pageAt(request.url?.split('?')[0], monitored).then(
      ({ status, type, body }) => response.writeHead(status, { 'content-type': type }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  try {
    await once(server.listen(Number(port), host), 'listening');
  } catch (error) {
    throw new SettingError(`COPPICE_MONITOR_ADDRESS cannot be used: ${(error as Error).message}`);
  }
  return server;
}
