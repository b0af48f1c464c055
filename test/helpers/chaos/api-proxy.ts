import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const CONFIG_MAPS = /^\/api\/v1\/namespaces\/default\/configmaps(?:\/([^/]+))?$/;
const KINDS = { configmaps: 'ConfigMap', secrets: 'Secret' };
export const API_FAULTS = ['500', '503', '429', 'reset', 'lost answer'];

/**
 * Stands before the cluster's API server. It fails the requests that it is told to, and writes to the journal what has
 * really become of each thing's ConfigMap, before Coppice hears of it. It also lists the DELETE requests.
 */
export async function startApiProxy(cluster, journal, dice) {
  const [cert, key] = ['apiserver.crt', 'apiserver.key'].map((name) => readFileSync(join(cluster.folder, name)));
  const agent = new https.Agent({ keepAlive: true, ca: cert });
  const versions = new Map();
  const due = [];
  const deletions = [];
  let noting = Promise.resolve();

  async function note(thing) {
    const live = await cluster.get({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: thing } });
    if (live?.data?.version === versions.get(thing)) return;
    versions.set(thing, live?.data?.version);
    const entry = { verb: live ? 'apply' : 'delete', thing, attempt: randomUUID(), needs: '', ...live?.data };
    for (const event of ['begin', 'done']) journal.write({ event, ...entry });
  }

  async function forward(request, response) {
    const body = await buffer(request);
    const url = new URL(request.url, cluster.server);
    const isWrite = request.method !== 'GET' && !url.searchParams.has('dryRun') && !body.includes('"dryRun"');
    const match = isWrite ? CONFIG_MAPS.exec(url.pathname) : null;
    const name = match && (match[1] ?? JSON.parse(body).metadata.name);
    const thing = name && !name.startsWith('hook-') && name;
    const fate = thing && journal.takeFate(request.method === 'DELETE' ? 'delete' : 'apply', thing);
    if (isWrite && request.method === 'DELETE') {
      const [namespace, resource, deleted] = url.pathname.split('/').slice(-3);
      deletions.push({ object: `${KINDS[resource] ?? resource}/${namespace}/${deleted}`, at: Date.now() });
    }
    // Plans read a lot, and if most of them failed, few runs would get as far as changing anything.
    const injected = dice.chance(isWrite ? 0.6 : 0.12) ? due.shift() : undefined;
    injected?.onServed();
    const fault = injected?.fault ?? { fail: '500', hang: 'reset' }[fate];
    if (fate === 'slow') await sleep(500);
    if (fault === 'reset') return response.destroy();
    if (Number(fault)) {
      const status = { kind: 'Status', apiVersion: 'v1', status: 'Failure', code: Number(fault), message: 'chaos' };
      const headers = { 'content-type': 'application/json', ...(fault === '429' && { 'retry-after': '1' }) };
      return response.writeHead(status.code, headers).end(JSON.stringify(status));
    }
    const upstream = https.request(url, { method: request.method, headers: request.headers, agent }).end(body);
    const [answer] = await once(upstream, 'response');
    upstream.on('error', () => {});
    if (thing) {
      noting = noting.then(() => note(thing));
      await noting;
    }
    response.on('close', () => answer.complete || answer.destroy());
    if (fault === 'lost answer' || response.destroyed) {
      answer.destroy();
      return response.destroy();
    }
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    answer.on('error', () => response.destroy()).pipe(response);
  }

  const server = https.createServer({ cert, key }, (request, response) => {
    forward(request, response).catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const config = structuredClone(cluster.config);
  config.clusters[0].cluster.server = `https://127.0.0.1:${server.address().port}`;
  const kubeconfig = join(cluster.folder, 'kubeconfig-through-proxy');
  writeFileSync(kubeconfig, JSON.stringify(config), { mode: 0o600 });
  return {
    kubeconfig,
    deletions,
    /** Makes one of the next requests fail. */
    inject: (fault, onServed) => due.push({ fault, onServed }),
    waiting: () => due.length,
    calm: () => due.splice(0),
    stop() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
