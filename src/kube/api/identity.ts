import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import type { TLSSocket } from 'node:tls';
import type { KubeConfig } from '@kubernetes/client-node';
import { cached, PermanentError } from '../../model/core/index.js';
import { hashText } from '../../support/index.js';
import type { LiveObject } from '../objects/object.js';
import { requestOptionsFor } from './credentials.js';
import { ignoring } from './errors.js';
import { sharedCall, sharedDeadline } from './shared-call.js';
import type { Transport } from './transport.js';

/** The prefix of an id made from a certificate. It cannot be mistaken for a Namespace, whose name has no dot. */
const BY_CERTIFICATE = 'root.ca:';
/** How long a confirmed id is trusted, provided that no connection has closed meanwhile. */
const TRUST_MS = 1000;
/** An id that is used at this age is confirmed again in the background, so that a busy run need not pause for it. */
const RENEW_FROM_MS = 700;

/**
 * Tells clusters apart. The id is the UID of `kube-system`. For an account that may not read it, the id is
 * `<namespace>:<UID>` of the account's own Namespace, or failing that a digest of the server's address and root
 * certificate. An id is always checked in the way in which it was made.
 */
export class Identity {
  readonly #readers = new Map<string, () => Promise<string | undefined>>();
  readonly #confirmed = new Map<string, { at: number; disconnects: number; isRenewing?: true }>();

  constructor(
    private readonly transport: Transport,
    private readonly config: KubeConfig,
  ) {}

  /** Returns the most reliable kind of id that this account is allowed to read. */
  async find(ownNamespace: string): Promise<string> {
    const asked = { at: Date.now(), disconnects: this.transport.disconnects };
    const id =
      (await this.#read('').catch(ignoring(403))) ??
      (await this.#read(`${ownNamespace}:`).catch(ignoring(403))) ??
      (await this.#read(BY_CERTIFICATE));
    if (!id)
      throw new PermanentError(`the cluster cannot be identified. Let the account get its Namespace ${ownNamespace}`);
    this.#confirmed.set(id, asked);
    return id;
  }

  /**
   * Whether the server was confirmed to be this cluster within the last second. Waits for no request, but starts one if
   * the trust is about to run out.
   */
  stillTrusts(id: string): boolean {
    const last = this.#confirmed.get(id);
    if (last?.disconnects !== this.transport.disconnects) return false;
    const age = Date.now() - last.at;
    if (age >= TRUST_MS) return false;
    if (age >= RENEW_FROM_MS && !last.isRenewing) {
      last.isRenewing = true;
      // If this fails, the trust runs out, and the next caller gets the error from its own request.
      this.is(id).catch(() => {});
    }
    return true;
  }

  /** Whether the server is this cluster. The answer comes from a request that starts after this call. */
  async is(id: string): Promise<boolean> {
    const asked = { at: Date.now(), disconnects: this.transport.disconnects };
    const same = (await this.#read(id.slice(0, id.lastIndexOf(':') + 1))) === id;
    if (same) this.#confirmed.set(id, asked);
    else this.#confirmed.delete(id);
    return same;
  }

  #read(prefix: string): Promise<string | undefined> {
    const load = (): Promise<string | undefined> =>
      prefix === BY_CERTIFICATE ? this.#byCertificate() : this.#byNamespace(prefix);
    return cached(this.#readers, prefix, () => sharedCall(load))();
  }

  async #byNamespace(prefix: string): Promise<string | undefined> {
    const path = `/api/v1/namespaces/${encodeURIComponent(prefix.slice(0, -1) || 'kube-system')}`;
    const namespace = this.transport.request<LiveObject>({ path, signal: sharedDeadline() });
    const found = await (prefix ? namespace.catch(ignoring(404)) : namespace);
    return found && prefix + found.metadata.uid;
  }

  async #byCertificate(): Promise<string | undefined> {
    const { server } = this.transport;
    if (server.protocol !== 'https:') return undefined;
    // This request opens its own connection, because the pool gives no access to the server's certificate.
    const options = { ...(await requestOptionsFor(this.config)), signal: sharedDeadline() };
    const [response] = (await once(get(server, options), 'response')) as [IncomingMessage];
    let certificate = (response.socket as TLSSocket).getPeerCertificate(true);
    response.destroy();
    while (certificate.issuerCertificate && certificate.issuerCertificate !== certificate) {
      certificate = certificate.issuerCertificate;
    }
    return certificate.fingerprint256 && BY_CERTIFICATE + hashText(`${server.href} ${certificate.fingerprint256}`);
  }
}
