import type { RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import type { KubeConfig } from '@kubernetes/client-node';
import type { Dispatcher } from 'undici';
import { hashOf } from '../../support/index.js';
import { impersonationHeaders } from './kubeconfig-extras.js';

/** The connection pool and the headers for all requests to one server. */
export interface Credentials {
  /** Keeps connections alive. */
  pool: Dispatcher;
  headers: Record<string, string | string[]>;
  /** A digest of the certificates. The pool is reused for as long as it does not change. */
  tlsDigest: string;
}

/** These time-outs are a little longer than the 60 s after which the API server ends a request itself. */
const TIMEOUTS = { headersTimeout: 65_000, bodyTimeout: 65_000, keepAliveTimeout: 30_000 };

/** Returns the TLS and authentication options. Runs the user's credential plugin if its last token has expired. */
export async function requestOptionsFor(config: KubeConfig): Promise<RequestOptions> {
  // As in kubectl, the authority may be an intermediate certificate.
  const options: RequestOptions = { allowPartialTrustChain: true, headers: { ...impersonationHeaders(config) } };
  try {
    await config.applyToHTTPSOptions(options);
  } catch (cause) {
    throw new Error(`no credentials for context ${config.currentContext}: ${(cause as Error).message.trim()}`);
  }
  return options;
}

export async function credentialsFor(config: KubeConfig, server: URL, last?: Credentials): Promise<Credentials> {
  const {
    ca,
    cert,
    key,
    auth,
    servername,
    allowPartialTrustChain,
    rejectUnauthorized = true,
    headers: given,
  } = await requestOptionsFor(config);
  const headers: Credentials['headers'] = { 'user-agent': 'coppice', ...(given as Credentials['headers']) };
  if (auth) headers.Authorization ??= `Basic ${Buffer.from(auth).toString('base64')}`;
  const tlsDigest = hashOf([ca, cert, key].map(String));
  if (last?.tlsDigest === tlsDigest) return { ...last, headers };

  const { Pool, ProxyAgent } = await import('undici');
  const tls = {
    secureContext: createSecureContext({ ca, cert, key, allowPartialTrustChain }),
    servername,
    rejectUnauthorized,
  };
  const proxy = config.getCurrentCluster()?.proxyUrl;
  const pool = proxy
    ? new ProxyAgent({ ...TIMEOUTS, uri: proxy, requestTls: tls })
    : new Pool(server.origin, { ...TIMEOUTS, connect: tls });
  return { pool, headers, tlsDigest };
}
