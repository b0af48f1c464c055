// Jobs that change the store take turns through a Lease. Those that wait form a queue in the Lease's annotations, so that
// a destroy that was sent after an apply also runs after it.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, ignoring } from '../../kube/index.js';
import { runnerName } from '../../support/index.js';
import type { Lease, StateNamespace } from './namespace.js';
import { GIVE_UP_MS, throughOutage, type Waiting } from './outage.js';

/** The annotation of the Lease that says that the Namespace has a store, in case all its Secrets are deleted. */
export const HAS_STATE = 'coppice.dev/has-state';
const WAITING = 'waiting.coppice.dev/';

const DURATION_MS = 30_000;
const RENEW_EVERY_MS = 2000;
/** A holder writes for this long after a renewal. Its last locks then expire before the Lease does. */
const VALID_MS = 18_000;
/** A Lease that has expired by this machine's clock is still watched for this long, since clocks can be wrong. */
const CONFIRM_MS = 5000;
/** A waiting job that shows no sign of life for this long loses its place. */
const PLACE_KEPT_MS = 10_000;
const POLL_MS = 500;
// Each poll is a write to the Lease, so only the jobs that are about to get the turn poll quickly.
const FRONT_PLACES = 2;
const BACK_POLL_MS = 2000;
const REPEAT_NOTICE_MS = 60_000;

const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

export class Turn {
  readonly id = randomBytes(6).toString('hex');
  readonly #identity = `${runnerName()} #${this.id}`;
  #renewedAt = 0;
  #renewing: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isMarked = false;

  constructor(
    private readonly namespace: StateNamespace,
    private readonly onLost: (reason: string) => void,
  ) {}

  /** Waits until the Lease is free and no job has waited longer, and takes it. It is renewed until `end`. */
  async take(waiting: Waiting): Promise<void> {
    const queue = new Queue(this.namespace, this.id, waiting);
    // A claim whose answer was lost may have gone through.
    const tryOn = async (lease: Lease | undefined): Promise<boolean> =>
      (lease?.spec?.holderIdentity === this.#identity || queue.isNext(lease)) && this.#claim(lease);
    try {
      let isTaken = await throughOutage(async () => tryOn(await this.namespace.getLease()), waiting);
      while (!isTaken) {
        if (queue.hasJoined) await sleep(queue.pauseMs, undefined, { signal: waiting.signal });
        isTaken = await throughOutage(async () => tryOn(await queue.poll()), waiting);
      }
    } finally {
      await queue.leave();
    }
    this.#timer = setInterval(() => this.#renew().catch(() => {}), RENEW_EVERY_MS);
  }

  /** Rejects unless the turn is certain to last until the locks that are taken now have expired. */
  async requireValid(): Promise<void> {
    if (Date.now() - this.#renewedAt >= VALID_MS) await this.#renew();
    if (Date.now() - this.#renewedAt >= VALID_MS) throw new Error('the turn could not be renewed in time');
  }

  async markState(): Promise<void> {
    if (!this.#isMarked) await this.namespace.patchLease({ metadata: { annotations: { [HAS_STATE]: 'true' } } });
  }

  /** Stops renewing, and leaves the Lease to expire. */
  abandon(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Frees the Lease. If that fails, it expires. */
  async end(): Promise<void> {
    this.abandon();
    await this.#patchOwn({ op: 'remove', path: '/spec/holderIdentity' }).catch(() => {});
  }

  /** Returns false if another job has taken or renewed the Lease since it was read. The polls of others do not count. */
  async #claim(lease: Lease | undefined): Promise<boolean> {
    const [began, now] = [Date.now(), microTime()];
    const times = { leaseDurationSeconds: DURATION_MS / 1000, acquireTime: now, renewTime: now };
    const spec = { holderIdentity: this.#identity, ...times };
    const claiming = lease
      ? this.namespace.patchLease([
          { op: 'test', path: '/spec', value: lease.spec ?? {} },
          { op: 'replace', path: '/spec', value: spec },
        ])
      : this.namespace.createLease(spec).catch((error: unknown) => {
          throw hasCode(error, 404) ? this.namespace.missing() : error;
        });
    const claimed = await claiming.catch(ignoring(409, 422));
    if (!claimed) return false;
    this.#renewedAt = began;
    this.#isMarked = claimed.metadata.annotations?.[HAS_STATE] !== undefined;
    return true;
  }

  #renew(): Promise<void> {
    const renew = async (began: number): Promise<void> => {
      try {
        await this.#patchOwn({ op: 'replace', path: '/spec/renewTime', value: microTime() });
        this.#renewedAt = began;
      } catch (error) {
        if (this.#timer && hasCode(error, 404, 422)) this.onLost('another job has taken it');
        else if (this.#timer && began - this.#renewedAt > GIVE_UP_MS) this.onLost((error as Error).message);
        throw error;
      } finally {
        this.#renewing = undefined;
      }
    };
    this.#renewing ??= renew(Date.now());
    return this.#renewing;
  }

  /** The server answers 422 if another job holds the Lease. */
  #patchOwn(operation: object): Promise<Lease> {
    return this.namespace.patchLease([{ op: 'test', path: '/spec/holderIdentity', value: this.#identity }, operation]);
  }
}

/** One job's view of the queue. A waiting job has an annotation with its place, and changes it at every poll. */
class Queue {
  /** A patch that removes the annotations of this job and of dead ones. */
  readonly #leavers: Record<string, null> = {};
  readonly #own: string;
  readonly #seen = new Map<string, { value: string; since: number }>();
  #place: number | undefined;
  #polls = 0;
  #ahead = 0;
  #told = { holder: '', at: 0 };

  constructor(
    private readonly namespace: StateNamespace,
    id: string,
    private readonly waiting: Waiting,
  ) {
    this.#own = WAITING + id;
  }

  get hasJoined(): boolean {
    return this.#polls > 0;
  }

  get pauseMs(): number {
    return this.#ahead < FRONT_PLACES ? POLL_MS : BACK_POLL_MS;
  }

  /** Whether this job may take the Lease now. */
  isNext(lease: Lease | undefined): boolean {
    const others = Object.entries(lease?.metadata.annotations ?? {})
      .filter(([key]) => key.startsWith(WAITING) && key !== this.#own)
      .map(([key, value]) => ({ key, place: Number.parseInt(value, 10) || 0, silentMs: this.#silence(key, value) }));
    this.#place ??= Math.max(0, ...others.map(({ place }) => place)) + 1;
    const own = this.#place;
    this.#ahead = 0;
    for (const { key, place, silentMs } of others) {
      if (silentMs >= PLACE_KEPT_MS) this.#leavers[key] = null;
      else if (place < own || (place === own && key < this.#own)) this.#ahead++;
    }
    return !this.#isHeld(lease?.spec ?? {}) && this.#ahead === 0;
  }

  /** Shows that this job is alive, and returns the Lease. */
  poll(): Promise<Lease | undefined> {
    this.#leavers[this.#own] = null;
    const annotations = { [this.#own]: `${this.#place} ${++this.#polls}` };
    return this.namespace.patchLease({ metadata: { annotations } }).catch(ignoring(404));
  }

  async leave(): Promise<void> {
    if (this.hasJoined) await this.namespace.patchLease({ metadata: { annotations: this.#leavers } }).catch(() => {});
  }

  #isHeld({ holderIdentity, renewTime = '', acquireTime = '' }: NonNullable<Lease['spec']>): boolean {
    if (!holderIdentity) return false;
    const silentMs = this.#silence('holder', holderIdentity + renewTime);
    const looksExpired = Date.now() - Date.parse(renewTime) >= DURATION_MS;
    if (silentMs >= (looksExpired ? CONFIRM_MS : DURATION_MS)) return false;
    if (holderIdentity !== this.#told.holder || Date.now() - this.#told.at >= REPEAT_NOTICE_MS) {
      this.#told = { holder: holderIdentity, at: Date.now() };
      const [holder, since] = [holderIdentity.replace(/ #\w+$/, ''), acquireTime.replace(/\.\d+/, '')];
      this.waiting.onNotice?.(
        `Waiting for ${holder}, which has had the turn in ${this.namespace.name} since ${since}.`,
      );
    }
    return true;
  }

  /** For how long this job has seen `key` with the same value. */
  #silence(key: string, value: string): number {
    const seen = this.#seen.get(key);
    if (seen?.value === value) return performance.now() - seen.since;
    this.#seen.set(key, { value, since: performance.now() });
    return 0;
  }
}
