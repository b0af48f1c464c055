// The store's changes, in Secrets. The journal is one stream of gzip members: a checkpoint with every row, and then one
// member for each commit. Immutable segments hold the stream, except for its end, which is in the head. The head also
// lists the segments, so a change exists once the head has been replaced, and a segment that is missing is noticed.
import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import pLimit from 'p-limit';
import { ignoring, STATE_LABEL, STATE_NAME } from '../../kube/index.js';
import { STORE_FORMAT } from '../migrations.js';
import { StoreError } from '../store-error.js';
import type { Secret, StateNamespace } from './namespace.js';
import { HAS_STATE } from './turn.js';

/** A Secret holds at most 1 MiB. */
const SEGMENT_BYTES = 900_000;
/** Every commit sends the whole tail again. */
const TAIL_BYTES = 32_000;
const REQUESTS_AT_ONCE = 8;

interface Index {
  format: number;
  /** The id of the turn that may write. */
  writer: string;
  checkpoint: { id: string; bytes: number; segments: number };
  segments: { name: string; bytes: number }[];
}

interface Head extends Index {
  tail: Buffer;
  resourceVersion?: string;
}

export interface Unread {
  format: number;
  /** Whether the changes begin with a checkpoint, and so replace all that was read before. */
  isWhole: boolean;
  changes: string;
}

const compress = (changes: string): Promise<Buffer> => promisify(gzip)(changes, { level: 3 });
const uniqueId = (): string => randomBytes(8).toString('hex');
const sizeOf = ({ segments, tail }: Head): number => segments.reduce((sum, { bytes }) => sum + bytes, tail.length);

export class Journal {
  /** The head as it was last read or written. Undefined if the Namespace has no store. */
  #head: Head | undefined;

  constructor(private readonly namespace: StateNamespace) {}

  get writer(): string | undefined {
    return this.#head?.writer;
  }

  get format(): number | undefined {
    return this.#head?.format;
  }

  /** What has been appended since the checkpoint: its bytes as a share of the checkpoint's, and its segments. */
  get growth(): { share: number; segments: number } {
    if (!this.#head) return { share: 0, segments: 0 };
    const { checkpoint, segments } = this.#head;
    return { share: sizeOf(this.#head) / checkpoint.bytes - 1, segments: segments.length - checkpoint.segments };
  }

  /** Passes what has not been read yet to `apply`. Does not call it if the Namespace has never had a store. */
  async read(apply: (unread: Unread) => Promise<void>): Promise<void> {
    for (let secret = await this.namespace.getSecret(STATE_NAME); ; ) {
      const missing = secret ? await this.#readFrom(this.#parse(secret), apply) : await this.#missingHead();
      if (!missing) return;
      // A writer may have made a checkpoint and deleted the old segments meanwhile.
      const again = await this.namespace.getSecret(STATE_NAME);
      if (again?.metadata.resourceVersion === secret?.metadata.resourceVersion)
        throw this.#damaged(`has lost ${missing}`);
      secret = again;
    }
  }

  /** Makes `writer` the only one that can write: every other holds an outdated resource version from here on. */
  async fence(writer: string): Promise<void> {
    await this.#replaceHead({ ...(this.#head as Head), writer });
  }

  async append(changes: string): Promise<void> {
    const head = this.#head as Head;
    await this.#replaceHead(await this.#withTail(head, Buffer.concat([head.tail, await compress(changes)])));
  }

  /** Replaces the journal with a checkpoint, and deletes the segments that are no longer part of it. */
  async checkpoint(writer: string, changes: string): Promise<void> {
    // Listed before the head is replaced, so that a writer that then freezes never deletes its successor's segments.
    const [old, bytes] = await Promise.all([this.namespace.segmentNames(), compress(changes)]);
    const { segments, tail } = await this.#withTail({ segments: [] }, bytes);
    const checkpoint = { id: uniqueId(), bytes: bytes.length, segments: segments.length };
    const { resourceVersion } = this.#head ?? {};
    await this.#replaceHead({ format: STORE_FORMAT, writer, checkpoint, segments, tail, resourceVersion });
    // What cannot be deleted now is listed again at the next checkpoint.
    await pLimit(REQUESTS_AT_ONCE).map(old, (name) => this.namespace.deleteSegment(name).catch(() => {}));
  }

  /** Returns the name of a missing Secret, if there is one. */
  async #readFrom(head: Head, apply: (unread: Unread) => Promise<void>): Promise<string | undefined> {
    const known = this.#head;
    const continues = known?.checkpoint.id === head.checkpoint.id && sizeOf(known) <= sizeOf(head);
    let skip = continues && head.format === STORE_FORMAT ? sizeOf(known) : 0;
    const isWhole = skip === 0;
    const unread = [...head.segments];
    for (; unread[0] && unread[0].bytes <= skip; unread.shift()) skip -= unread[0].bytes;

    const secrets = await pLimit(REQUESTS_AT_ONCE).map(unread, ({ name }) => this.namespace.getSecret(name));
    const pieces = secrets.map((secret) => Buffer.from(secret?.data?.bytes ?? '', 'base64'));
    const missing = unread.find(({ bytes }, at) => pieces[at]?.length !== bytes);
    if (missing) return `the Secret ${missing.name}`;
    const bytes = Buffer.concat([...pieces, head.tail]).subarray(skip);
    if (bytes.length > 0) {
      const changes = await promisify(gunzip)(bytes).catch((error: Error) => {
        throw this.#damaged(`is damaged (${error.message})`);
      });
      await apply({ format: head.format, isWhole, changes: changes.toString() });
    }
    this.#head = head;
    return undefined;
  }

  /** Returns the head's name if anything shows that the Namespace has had a store. */
  async #missingHead(): Promise<string | undefined> {
    const [segments, lease] = await Promise.all([
      this.namespace.segmentNames(),
      this.namespace.getLease().catch(ignoring(403)),
      this.namespace.requireExists(),
    ]);
    const hadStore = this.#head || segments.length > 0 || lease?.metadata.annotations?.[HAS_STATE];
    return hadStore ? `the Secret ${STATE_NAME}` : undefined;
  }

  #parse({ data, metadata }: Secret): Head {
    try {
      const index: Index = JSON.parse(Buffer.from(data?.index ?? '', 'base64').toString());
      const head = {
        ...index,
        tail: Buffer.from(data?.tail ?? '', 'base64'),
        resourceVersion: metadata.resourceVersion,
      };
      if (sizeOf(head) >= head.checkpoint.bytes) return head;
    } catch {
      // The parser's message may quote the Secret.
    }
    throw this.#damaged(`is damaged: the Secret ${STATE_NAME} is not as Coppice wrote it`);
  }

  /** Gives the head this tail or, if the tail is too long, creates segments for it. */
  async #withTail<Part extends Pick<Head, 'segments'>>(head: Part, tail: Buffer): Promise<Part & { tail: Buffer }> {
    if (tail.length <= TAIL_BYTES) return { ...head, tail };
    const starts = Array.from({ length: Math.ceil(tail.length / SEGMENT_BYTES) }, (_, at) => at * SEGMENT_BYTES);
    const added = await pLimit(REQUESTS_AT_ONCE).map(starts, async (start) => {
      const [name, piece] = [`${STATE_NAME}-${uniqueId()}`, tail.subarray(start, start + SEGMENT_BYTES)];
      await this.namespace.createSegment(name, piece);
      return { name, bytes: piece.length };
    });
    return { ...head, segments: [...head.segments, ...added], tail: Buffer.alloc(0) };
  }

  async #replaceHead(head: Head): Promise<void> {
    const { tail, resourceVersion, ...index } = head;
    const data = { index: Buffer.from(JSON.stringify(index)), tail };
    this.#head = { ...head, resourceVersion: await this.namespace.putHead(data, resourceVersion) };
  }

  #damaged(fault: string): StoreError {
    const { description, name } = this.namespace;
    return new StoreError(
      `The store in ${description} ${fault}. Restore its Secrets from a backup. To give it up, and with it all that ` +
        `Coppice knows of its installations, run: kubectl delete secrets,leases -n ${name} -l ${STATE_LABEL}`,
    );
  }
}
