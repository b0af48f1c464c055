import http from 'node:http';
import https from 'node:https';
import { createSecureContext } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import type { KubeConfig } from '@kubernetes/client-node';
import { hashOf } from '../../../../support/hash.js';
import { proxyFromEnvironment } from './proxy.js';

/** What every request to one server starts from. */
export interface Credentials {
  options: https.RequestOptions & { agent: http.Agent };
  headers: http.OutgoingHttpHeaders;
  /** Equal while the certificates are, so that open connections can be kept. */
  tlsDigest: string;
}

// A resumed TLS session shows no certificate, and a cluster's id may depend on it.
const POOL = { keepAlive: true, maxCachedSessions: 0, maxFreeSockets: 512 };

/** Runs the user's credential plugin if its last answer has expired. */
export async function credentialsFor(config: KubeConfig, server: URL, last?: Credentials): Promise<Credentials> {
  const found: https.RequestOptions = {};
  try {
    await config.applyToHTTPSOptions(found);
  } catch (cause) {
    throw new Error(`no credentials for context ${config.currentContext}: ${(cause as Error).message.trim()}`);
  }
  const { ca, cert, key, auth, servername, rejectUnauthorized } = found;
  const headers = { 'user-agent': 'coppice', ...(found.headers as http.OutgoingHttpHeaders) };
  const tlsDigest = hashOf([ca, cert, key].map(String));
  if (last?.tlsDigest === tlsDigest) return { ...last, headers };

  const { protocol, hostname, port } = urlToHttpOptions(server);
  const agent = await agentFor(server, config.getCurrentCluster()?.proxyUrl ?? proxyFromEnvironment(server));
  const tls = { secureContext: createSecureContext({ ca, cert, key }), servername, rejectUnauthorized };
  return { options: { protocol, hostname, port, auth, agent, ...tls }, headers, tlsDigest };
}

async function agentFor(server: URL, proxy: string | undefined): Promise<http.Agent> {
  const secure = server.protocol === 'https:';
  if (!proxy) return secure ? new https.Agent(POOL) : new http.Agent(POOL);
  if (proxy.startsWith('socks')) return new (await import('socks-proxy-agent')).SocksProxyAgent(proxy, POOL);
  const { HttpProxyAgent, HttpsProxyAgent } = await import('hpagent');
  return secure ? new HttpsProxyAgent({ ...POOL, proxy }) : new HttpProxyAgent({ ...POOL, proxy });
}
