import { StringDecoder } from 'node:string_decoder';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { KubeConfig } from '@kubernetes/client-node';
import { jsonAsYaml } from '../../model/core/index.js';
import { type OutsideWait, waitingFor } from '../../support/index.js';
import { type Credentials, credentialsFor } from './credentials.js';
import { ApiError, type Status } from './errors.js';
import { exchange, type HttpAnswer } from './exchange.js';
import { loadKubeconfig } from './kubeconfig.js';
import { onPluginOutput } from './kubeconfig-extras.js';
import { abortable } from './shared-call.js';

export interface HttpRequest {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** The URL-encoded path, including the query. */
  path: string;
  body?: unknown;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
}

const CREDENTIALS_TTL_MS = 30_000;
/** The time that a credential plugin gets. It is long enough for a person to log in. */
const PLUGIN_TIMEOUT_MS = 120_000;
const MAX_TRIES = 10;
const MAX_RETRY_AFTER_S = 60;

/** Sends requests for one context over kept-alive connections. */
export class Transport {
  readonly server: URL;
  /**
   * The number of connections that have closed. After a reconnect, a different cluster may answer at the same address.
   */
  disconnects = 0;
  #config: KubeConfig;
  #credentials?: Promise<Credentials>;
  #last?: Credentials;
  #expiry = 0;
  /** Set while the credentials are being renewed. */
  #login?: OutsideWait;
  readonly #answer: OutsideWait;
  #closing = new AbortController();
  readonly #origin: string;
  readonly #prefix: string;

  constructor(config: KubeConfig) {
    this.#config = config;
    this.server = new URL(config.getCurrentCluster()?.server ?? '');
    this.#origin = this.server.origin;
    this.#answer = { subject: `the cluster at ${this.#origin} to answer` };
    this.#prefix = this.server.pathname.replace(/\/$/, '');
  }

  /**
   * Sends a request and parses the JSON response. Retries after Retry-After, and once with new credentials after a 401.
   */
  async request<T>(request: HttpRequest): Promise<T> {
    return JSON.parse(await this.text(request)) as T;
  }

  /** Like `request`, for a response that is not JSON. */
  async text(request: HttpRequest): Promise<string> {
    let renewed = false;
    for (let tries = 1; ; tries++) {
      const credentials = this.#currentCredentials();
      const ready = await (this.#login ? waitingFor(this.#login, credentials) : credentials);
      const { code, retryAfter, text } = await waitingFor(this.#answer, this.#send(request, ready));
      if (code < 300) return text;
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

  /** Sends a GET and yields each line of the response as it arrives. It does not retry. */
  async *lines(path: string, signal: AbortSignal): AsyncGenerator<string> {
    const credentials = this.#currentCredentials();
    const { pool, headers } = await credentials;
    const request = { origin: this.#origin, method: 'GET', path: this.#prefix + path, headers, signal };
    const { statusCode, body } = await pool.request(request);
    if (statusCode === 401 && this.#credentials === credentials) this.#renew(true);
    if (statusCode >= 300) throw new ApiError(statusCode, statusIn(await body.text(), statusCode));
    const decoder = new StringDecoder();
    let unfinished = '';
    for await (const chunk of body) {
      const lines = (unfinished + decoder.write(chunk)).split('\n');
      unfinished = lines.pop() ?? '';
      yield* lines;
    }
  }

  /** Aborted by the next `close`. Watches end on it, since they would otherwise keep the pool open. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /** Closes the pool once the requests in flight have finished. A later request opens a new one. */
  close(): void {
    this.#closing.abort();
    this.#closing = new AbortController();
    this.#last?.pool.close().catch(() => undefined);
    this.#last = undefined;
    this.#expiry = 0;
  }

  #currentCredentials(): Promise<Credentials> {
    return this.#credentials && Date.now() < this.#expiry ? this.#credentials : this.#renew(false);
  }

  #renew(refused: boolean): Promise<Credentials> {
    const subject = `the credential plugin of the context ${this.#config.currentContext}`;
    const login: OutsideWait = { subject };
    const load = async (): Promise<Credentials> => {
      // The library caches a plugin's token until it expires. Reloading the kubeconfig is the only way to drop it.
      if (refused) this.#config = await loadKubeconfig(this.#config.currentContext);
      onPluginOutput(this.#config, (text) =>
        Object.assign(login, { subject: `${subject}: ${text}`, needsPerson: true }),
      );
      const found = credentialsFor(this.#config, this.server, this.#last);
      const next = await abortable(found, AbortSignal.timeout(PLUGIN_TIMEOUT_MS), 'the credential plugin');
      if (next.pool !== this.#last?.pool) {
        this.#last?.pool.close().catch(() => undefined);
        next.pool.on('disconnect', () => this.disconnects++);
      }
      this.#last = next;
      this.#expiry = Date.now() + CREDENTIALS_TTL_MS;
      return next;
    };
    this.#expiry = Number.POSITIVE_INFINITY;
    this.#login = login;
    this.#credentials = load().finally(() => {
      if (this.#login === login) this.#login = undefined;
    });
    this.#credentials.catch(() => {
      this.#expiry = 0;
    });
    return this.#credentials;
  }

  async #send(request: HttpRequest, { pool, headers: own }: Credentials): Promise<HttpAnswer> {
    const { method = 'GET', accept = 'application/json', contentType = 'application/json', signal } = request;
    // The server parses an apply as YAML.
    const body =
      request.body === undefined ? undefined : (method === 'PATCH' ? jsonAsYaml : JSON.stringify)(request.body);
    const headers = Object.assign({ accept, 'content-type': contentType }, own);
    const path = this.#prefix + request.path;

    try {
      // Without `reset: false`, undici closes the connection after a DELETE that has a body.
      const answer = await exchange(pool, { origin: this.#origin, method, path, headers, body, reset: false }, signal);
      // The connection is free only in the event loop's next turn. A request before that would open another.
      // Among large lists a turn takes longer than a connection does, so a read does not wait.
      return method === 'GET' ? answer : await setImmediate(answer);
    } catch (cause) {
      this.disconnects++;
      const { message, code } = cause as NodeJS.ErrnoException;
      const reason = signal?.aborted ? 'no answer in time' : message || code;
      throw new Error(`the cluster at ${this.#origin} cannot be reached: ${reason}`, { cause });
    }
  }
}

function statusIn(text: string, code: number): Status {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return { message: `status ${code}: ${text.trim().slice(0, 200)}` };
  }
}
