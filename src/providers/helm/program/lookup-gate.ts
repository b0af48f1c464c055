// A chart's `lookup` reads with the worker's rights. Under a scope, Helm reaches the cluster only through this gate.

import { randomUUID } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { ApiError } from '../../../kube/index.js';
import type { Problem } from '../../../model/core/index.js';
import { bundleOf, requireInScope, scopeProblems } from '../../../model/input/index.js';
import { type Attempt, withScratchFolder } from '../../../support/processes/index.js';
import type { Site } from '../record/site.js';
import type { ReleaseSpec } from '../schema.js';
import { runHelm } from './run.js';

const API = String.raw`/(?:api/v1|apis/\w[\w.-]*/\w+)`;
const DISCOVERY = new RegExp(`^(?:/version|/apis?|${API})$`);
/** A Namespace, or a list or an object in one. It has no subresource, since `proxy` and `exec` lead elsewhere. */
const IN_NAMESPACE = new RegExp(String.raw`^${API}/namespaces/([\w-]+)(?:/\w[\w-]*(?:/\w[\w.:-]*)?)?$`);

/** Returns one problem, or none if a chart may read this path. */
export function lookupProblems(namespaces: string[], path: string): Problem[] {
  if (DISCOVERY.test(path)) return [];
  const [, namespace = ''] = IN_NAMESPACE.exec(path) ?? [];
  return scopeProblems({ namespaces }, 'namespaces', namespace, { subject: `its lookup of ${path}` });
}

/** Like `runHelm`, and through the gate if the release has a scope. */
export function runHelmFor(
  site: Site<ReleaseSpec>,
  attempt: Attempt,
  call: Parameters<typeof runHelm>[1],
): Promise<string> {
  const { namespaces } = site.spec;
  if (!namespaces) return runHelm(attempt, call);
  return throughGate(site, namespaces, (kubeconfig) =>
    withScratchFolder(bundleOf({ kubeconfig }), (folder) => {
      const env = { ...call.env, KUBECONFIG: join(folder, 'kubeconfig'), KUBECACHEDIR: join(folder, 'cache') };
      return runHelm(attempt, { ...call, env });
    }),
  );
}

/** Calls `use` with the text of a kubeconfig that can only read these Namespaces. Throws if it was used for more. */
async function throughGate<T>(
  { connection, signal }: Site,
  namespaces: string[],
  use: (kubeconfig: string) => Promise<T>,
): Promise<T> {
  // Helm sends no token without TLS, so it is the path that keeps the machine's other users out.
  const prefix = `/${randomUUID()}`;
  const refused: Problem[] = [];
  // Helm asks for all API groups at once.
  if (signal) setMaxListeners(0, signal);
  async function forward(method: string | undefined, url: string): Promise<string> {
    if (method !== 'GET' || !url.startsWith(`${prefix}/`)) throw new ApiError(403, { message: 'forbidden' });
    const [path = ''] = url.slice(prefix.length).split('?');
    const problems = lookupProblems(namespaces, path);
    if (problems.length === 0) return connection.transport.text({ path, signal });
    refused.push(...problems);
    throw new ApiError(403, { message: 'out of scope' });
  }
  const server = createServer(async ({ method, url = '' }, response) => {
    const [code, body] = await forward(method, url).then((text) => [200, text] as const, asStatus);
    response.writeHead(code, { 'content-type': 'application/json' }).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const name = connection.context;
  const cluster = { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}` };
  const contexts = [{ name, context: { cluster: name } }];
  try {
    return await use(JSON.stringify({ clusters: [{ name, cluster }], contexts, 'current-context': name }));
  } finally {
    server.close().closeAllConnections();
    requireInScope(refused);
  }
}

function asStatus(error: Error): [code: number, body: string] {
  const code = error instanceof ApiError ? error.code : 502;
  return [code, JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message: error.message })];
}
