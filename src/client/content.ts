import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { PART_SIZE, type Parcel } from '../model/run/index.js';
import { cutIntoPieces, type Pieces, packJson, packText, piecesIn, toParcel } from '../support/index.js';
import type { CallOptions } from './api.js';
import type { Channel } from './channel.js';
import { forPending } from './pending.js';

/** Content that packs into this many characters is sent whole, which is quicker than asking what the store has. */
const MOST_SENT_WHOLE = 65_536;
/** Longer JSON is not packed just to learn its size. */
const MOST_TRIED_WHOLE = 2 * 2 ** 20;
const ANSWER_PATIENCE_MS = 5000;
/** A question goes on to the pieces inside those that it is about, up to this many hashes, which saves further questions. */
const HASHES_AHEAD = 256;
const HASHES_A_QUESTION = 10_000;
const BYTES_AN_UPLOAD = 1_000_000;
const UPLOADS_AT_ONCE = 3;

/** Returns the parcel for `content`. Large content is cut into pieces, and only those that the store lacks are sent. */
export async function sendContent(channel: Channel, content: unknown, call: CallOptions): Promise<Parcel> {
  const json = JSON.stringify(content);
  const small = json.length <= MOST_TRIED_WHOLE ? packText(channel.keyring, json) : undefined;
  if (small !== undefined && small.length <= MOST_SENT_WHOLE) return { packed: small };

  const { options, abort } = forPending(call);
  const upload = new Upload(channel, options);
  const inPieces = upload.sendInPieces(json);
  // What fits one payload needs no worker: its run waits in Temporal until one starts.
  const withoutWorker = sleep(ANSWER_PATIENCE_MS, undefined, options).then(() => {
    const packed = upload.isAnswered ? undefined : (small ?? packText(channel.keyring, json));
    return packed !== undefined && packed.length <= PART_SIZE ? { packed } : inPieces;
  });
  try {
    return await Promise.race([inPieces, withoutWorker]);
  } finally {
    abort();
  }
}

/** Hashes are sent in parcels like the content itself, since a hash in clear would let anyone test a guess of a secret. */
class Upload {
  isAnswered = false;
  readonly #pieces: Pieces = new Map();
  readonly #asked = new Set<string>();

  constructor(
    private readonly channel: Channel,
    private readonly options: CallOptions,
  ) {}

  #send(packed: string): Promise<Parcel> {
    return toParcel(packed, (part) => this.channel.ask('putPart', { part }, this.options));
  }

  async sendInPieces(json: string): Promise<Parcel> {
    const { channel, options } = this;
    const top = cutIntoPieces(json, this.#pieces);
    await pLimit(UPLOADS_AT_ONCE).map(inBatches(await this.#findMissing(top)), async (batch) => {
      options.signal?.throwIfAborted();
      await channel.ask('putPieces', { pieces: await this.#send(packJson(channel.keyring, batch)) }, options);
    });
    return this.#send(packText(channel.keyring, top));
  }

  /** Asks from the top down. A piece that the store has whole answers for all those inside it. */
  async #findMissing(top: string): Promise<string[]> {
    const { channel, options } = this;
    const missing: string[] = [];
    const waiting = this.#newIn(top);
    while (waiting.length > 0) {
      const hashes = this.#withInner(waiting.splice(0, HASHES_A_QUESTION));
      const places = await channel.ask(
        'findPieces',
        { hashes: { packed: packJson(channel.keyring, hashes) } },
        options,
      );
      this.isAnswered = true;
      for (const text of places.map((place) => this.#textOf(hashes[place]))) {
        missing.push(text);
        for (const hash of this.#newIn(text)) waiting.push(hash);
      }
    }
    return missing;
  }

  #withInner(hashes: string[]): string[] {
    for (const hash of hashes) {
      const text = this.#textOf(hash);
      if (hashes.length + piecesIn(text).length <= HASHES_AHEAD) hashes.push(...this.#newIn(text));
    }
    return hashes;
  }

  /** Returns the pieces that the text names and that no question has had yet. They count as asked from then on. */
  #newIn(text: string): string[] {
    return piecesIn(text).filter((hash) => !this.#asked.has(hash) && this.#asked.add(hash));
  }

  #textOf(hash: string | undefined): string {
    return this.#pieces.get(hash as string) as string;
  }
}

function* inBatches(texts: string[]): Generator<string[]> {
  let batch: string[] = [];
  let bytes = 0;
  for (const text of texts) {
    const size = Buffer.byteLength(text);
    if (batch.length > 0 && bytes + size > BYTES_AN_UPLOAD) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(text);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}
