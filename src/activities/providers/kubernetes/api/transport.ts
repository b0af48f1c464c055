import http from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeConfig } from '@kubernetes/client-node';
import { type Credentials, credentialsFor } from './credentials.js';
import { ApiError, type Status } from './errors.js';
import { loadKubeconfig } from './kubeconfig.js';

export interface Request {
  method?: 'GET' | 'PUT' | 'PATCH' | 'DELETE';
  /** With its query, encoded. */
  path: string;
  body?: unknown;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
  /** Shown the connection that the answer came over. */
  onSocket?(socket: Socket): void;
}

interface Answer {
  code: number;
  retryAfter?: string;
  text: string;
}

const CREDENTIALS_TTL_MS = 30_000;
/** The server itself gives up on a request after 60 s. */
const SILENCE_MS = 65_000;
const MAX_TRIES = 10;
const MAX_RETRY_AFTER_S = 60;

/** Sends requests for one context over kept-alive connections. Every request that Coppice sends is safe to repeat. */
export class Transport {
  readonly server: URL;
  /** Counts the connections that have closed. After one has, another server may be at the address. */
  breaks = 0;
  #config: KubeConfig;
  #credentials?: Promise<Credentials>;
  #last?: Credentials;
  #expiry = 0;
  readonly #prefix: string;

  constructor(config: KubeConfig) {
    this.#config = config;
    this.server = new URL(config.getCurrentCluster()?.server ?? '');
    this.#prefix = this.server.pathname.replace(/\/$/, '');
  }

  /** The answer's JSON. Waits as long as a busy server asks, and renews credentials that are refused. */
  async request<T>(request: Request): Promise<T> {
    let renewed = false;
    for (let tries = 1; ; tries++) {
      const credentials = this.#currentCredentials();
      const { code, retryAfter, text } = await this.#send(request, await credentials);
      if (code < 300) return JSON.parse(text) as T;
      if (code === 401 && !renewed) {
        renewed = true;
        if (this.#credentials === credentials) this.#renew(true);
      } else if ((code === 429 || (code >= 500 && retryAfter)) && tries < MAX_TRIES) {
        await sleep(1000 * Math.min(Number(retryAfter) || 1, MAX_RETRY_AFTER_S), undefined, { signal: request.signal });
      } else {
        throw new ApiError(code, statusIn(text, code));
      }
    }
  }

  /** Requests in flight finish. */
  close(): void {
    if (this.#last) retire(this.#last.options.agent);
  }

  #currentCredentials(): Promise<Credentials> {
    return this.#credentials && Date.now() < this.#expiry ? this.#credentials : this.#renew(false);
  }

  #renew(refused: boolean): Promise<Credentials> {
    const load = async (): Promise<Credentials> => {
      // Only a new config forgets a plugin's token before it expires.
      if (refused) this.#config = await loadKubeconfig(this.#config.currentContext);
      const next = await credentialsFor(this.#config, this.server, this.#last);
      if (next.tlsDigest !== this.#last?.tlsDigest) this.close();
      this.#last = next;
      return next;
    };
    this.#expiry = Date.now() + CREDENTIALS_TTL_MS;
    this.#credentials = load();
    this.#credentials.catch(() => {
      this.#expiry = 0;
    });
    return this.#credentials;
  }

  #send(request: Request, credentials: Credentials): Promise<Answer> {
    const { method = 'GET', accept = 'application/json', contentType = 'application/json', signal } = request;
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    const headers: http.OutgoingHttpHeaders = { ...credentials.headers, accept };
    if (body) Object.assign(headers, { 'content-type': contentType, 'content-length': Buffer.byteLength(body) });
    const options = { ...credentials.options, method, path: this.#prefix + request.path, headers, signal };

    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const fail = (error: NodeJS.ErrnoException): void => {
        this.breaks++;
        const reason = signal?.aborted ? 'no answer in time' : error.message || error.code;
        reject(new Error(`the cluster at ${this.server.origin} cannot be reached: ${reason}`, { cause: error }));
      };
      const sent = (options.protocol === 'https:' ? https : http).request(options, (response) => {
        request.onSocket?.(response.socket);
        let text = '';
        response.setEncoding('utf8');
        response.on('data', (chunk: string) => {
          text += chunk;
        });
        response.on('error', fail);
        response.on('end', () => {
          resolve({ code: response.statusCode ?? 0, retryAfter: response.headers['retry-after'], text });
        });
      });
      sent.on('socket', (socket) => {
        if (!sent.reusedSocket) socket.once('close', () => this.breaks++);
      });
      sent.setTimeout(SILENCE_MS, () => sent.destroy(new Error('no answer in time')));
      sent.on('error', (error: NodeJS.ErrnoException) => {
        // The server closed an idle connection as it was being used. A write waits for the next check of the cluster.
        const stale = sent.reusedSocket && error.code === 'ECONNRESET' && method === 'GET';
        if (stale) resolve(this.#send(request, credentials));
        else fail(error);
      });
      sent.end(body);
    });
  }
}

function retire(agent: http.Agent): void {
  agent.maxFreeSockets = 0;
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

function statusIn(text: string, code: number): Status {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return { message: `status ${code}: ${text.trim().slice(0, 200)}` };
  }
}
