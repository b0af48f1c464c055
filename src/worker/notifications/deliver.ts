import { createHmac } from 'node:crypto';
import { type Dispatcher, EnvHttpProxyAgent, request } from 'undici';
import { describeError } from '../logs.js';
import type { Notice } from './notice.js';
import type { Recipient } from './settings.js';
import { slackMessage } from './slack.js';

const TIMEOUT_MS = 15_000;
const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 3_600_000;
const GONE = 410;

/** Honours HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
let dispatcher: Dispatcher | undefined;

/** A failed attempt to deliver. The message never has the URL's path, which for Slack is a secret. */
export class DeliveryError extends Error {
  override name = 'DeliveryError';

  constructor(
    message: string,
    /** The receiver wants no further attempt. */
    readonly isFinal = false,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** The pause after this many failed attempts. */
export function backoffMs(failures: number, error?: Error): number {
  const doubled = Math.min(LONGEST_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (failures - 1));
  const asked = error instanceof DeliveryError ? Math.min(LONGEST_BACKOFF_MS, error.retryAfterMs) : 0;
  return Math.round(Math.max(asked, doubled * (0.75 + Math.random() / 4)));
}

/** One attempt. Only a 2xx is success, and a redirect is not followed. */
export async function deliver(target: Recipient, notice: Notice): Promise<void> {
  const isSlack = target.name === 'slack';
  const body = JSON.stringify(isSlack ? slackMessage(notice) : notice);
  const headers = {
    'user-agent': 'coppice',
    ...(isSlack ? { 'content-type': 'application/json' } : webhookHeaders(target, notice.id, body)),
    ...basicAuthorization(target.url),
  };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  // Proxies commonly refuse to tunnel plain HTTP, so only HTTPS goes through a tunnel.
  dispatcher ??= new EnvHttpProxyAgent({ proxyTunnel: false });
  const response = await request(target.url, { method: 'POST', headers, body, signal, dispatcher }).catch(
    (error: Error) => {
      throw new DeliveryError(`${target.url.host} did not answer: ${describeError(error)}`);
    },
  );
  const { statusCode } = response;
  await response.body.dump().catch(() => {});
  if (statusCode >= 200 && statusCode < 300) return;
  const retryAfter = retryAfterMs(String(response.headers['retry-after']));
  throw new DeliveryError(`${target.url.host} answered ${statusCode}`, statusCode === GONE, retryAfter);
}

/** Returns the headers that the Standard Webhooks specification defines. */
function webhookHeaders({ secrets }: Recipient, id: string, body: string): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signatures = secrets.map(
    (secret) => `v1,${createHmac('sha256', secret).update(`${id}.${timestamp}.${body}`).digest('base64')}`,
  );
  return {
    'content-type': 'application/cloudevents+json; charset=utf-8',
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    ...(signatures.length > 0 && { 'webhook-signature': signatures.join(' ') }),
  };
}

function basicAuthorization({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64')}` };
}

const retryAfterMs = (header: string): number =>
  /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now() || 0;
