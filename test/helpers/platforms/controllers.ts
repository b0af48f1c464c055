// Simulated controllers. One works only while its Pod, settings and account exist, and acts as that account.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';

/** A controller takes this long over a finalizer, so that what goes in the same wave is gone by then. */
const WORK_MS = 300;

const isThere = async (cluster, object) => {
  const live = await cluster.get(object);
  return live !== undefined && !live.metadata.deletionTimestamp;
};

async function isAlive(cluster, { deployment, settings, account, isBroken }) {
  const { name, namespace } = deployment.metadata;
  const { body } = await cluster.request('GET', `/api/v1/namespaces/${namespace}/pods?labelSelector=app%3D${name}`);
  const hasPod = body.items.some(({ metadata }) => !metadata.deletionTimestamp);
  return !isBroken && hasPod && (await isThere(cluster, settings)) && isThere(cluster, account);
}

export async function startControllers(cluster, { name, ops, apps, operators, resources }) {
  const [opsName, appsName] = [ops, apps].map(({ namespace }) => namespace.metadata.name);
  const dispatcher = new Agent({ connect: { ca: readFileSync(join(cluster.folder, 'apiserver.crt')) } });
  const tokens = new Map();
  for (const operator of operators) {
    const path = `/api/v1/namespaces/${opsName}/serviceaccounts/${operator.account.metadata.name}/token`;
    tokens.set(operator, (await cluster.request('POST', path, {})).body.status.token);
  }

  async function setFinalizers({ operator, object }, change, query = '') {
    const live = await cluster.get(object);
    if (!live) return true;
    const base = operator.group ? `/apis/${operator.apiVersion}` : '/api/v1';
    const path = `${base}/namespaces/${appsName}/${operator.plural}/${object.metadata.name}`;
    const { statusCode, body } = await request(`${cluster.server}${path}?fieldManager=${operator.manager}${query}`, {
      dispatcher,
      method: 'PATCH',
      headers: { authorization: `Bearer ${tokens.get(operator)}`, 'content-type': 'application/merge-patch+json' },
      body: JSON.stringify({ metadata: { finalizers: change(live.metadata.finalizers ?? []) } }),
    });
    await body.dump();
    return statusCode === 200;
  }

  /** Whether the operator could remove the resource's finalizer now. With `query` empty, it does. */
  async function finalize(resource, query = '') {
    const { operator, login, credentials } = resource;
    if (!(await isAlive(cluster, operator))) return false;
    if (login && !((await isThere(cluster, login)) && (await isThere(cluster, credentials)))) return false;
    return setFinalizers(resource, (all) => all.filter((each) => each !== operator.finalizer), query);
  }

  for (const resource of resources) {
    const { operator, object, children } = resource;
    while (!(await setFinalizers(resource, (all) => [...all, operator.finalizer]))) await sleep(100);
    const { apiVersion, kind, metadata } = await cluster.get(object);
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
    for (const child of children) await cluster.apply({ ...child, metadata: { ...child.metadata, ownerReferences } });
  }

  const guarded = operators.filter(({ service }) => service);
  const server = guarded.length > 0 && (await serveWebhooks(cluster, opsName, guarded));
  const webhookOf = (operator) => {
    const own = operator.service.metadata.name;
    const rule = { operations: ['UPDATE'], apiGroups: [operator.group], resources: [operator.plural] };
    return ops.webhook(`${name}-${own}`, own, rule, {
      name: `${own}.${name}.test`,
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': appsName } },
      clientConfig: {
        caBundle: server.ca,
        service: { namespace: opsName, name: own, port: server.port, path: `/${own}` },
      },
    });
  };
  const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
  const register = (operator) =>
    cluster.request('POST', `${WEBHOOKS}?fieldManager=${operator.manager}`, webhookOf(operator));
  await Promise.all(guarded.map(register));

  let isStopped = false;
  async function work(resource) {
    while (!isStopped) {
      const live = await cluster.get(resource.object);
      if (!live) return;
      await sleep(WORK_MS);
      if (live.metadata.deletionTimestamp) await finalize(resource);
    }
  }
  const working = Promise.all(resources.map(work));
  return {
    /** Like a real controller it tries again, since a webhook call can time out on a busy machine. */
    async couldFinalize(resource) {
      for (let tries = 0; tries < 3; tries++) if (await finalize(resource, '&dryRun=All')) return true;
      return false;
    },
    webhooks: guarded.map((operator) => ({ operator, webhook: webhookOf(operator) })),
    async stop() {
      isStopped = true;
      await working;
      for (const { metadata } of guarded.map(webhookOf))
        await cluster.request('DELETE', `${WEBHOOKS}/${metadata.name}`);
      if (server) server.close();
      await dispatcher.close();
    },
  };
}

/** Allows every request, for as long as the operator lives. */
async function serveWebhooks(cluster, namespace, operators) {
  const [key, cert] = ['key', 'crt'].map((type) => join(cluster.folder, `${namespace}.${type}`));
  const subject = ['-subj', '/CN=webhook', '-addext', `subjectAltName=DNS:*.${namespace}.svc`];
  const curve = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes'];
  execFileSync('openssl', ['req', '-x509', ...curve, ...subject, '-keyout', key, '-out', cert], { stdio: 'pipe' });
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, async (incoming, response) => {
    const { apiVersion, kind, request } = await json(incoming);
    const operator = operators.find(({ service }) => incoming.url.startsWith(`/${service.metadata.name}`));
    response.writeHead((await isAlive(cluster, operator)) ? 200 : 503, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed: true } }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  return { port: server.address().port, ca: readFileSync(cert, 'base64'), close };
}
