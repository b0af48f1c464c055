import {
  cutIntoPieces,
  hashOfPiece,
  hashText,
  joinPieces,
  KeyError,
  Keyring,
  type Pieces,
  piecesIn,
} from '../support/index.js';
import { addKeyIds } from './keys.js';
import { rowsToWrite, writeLast } from './postgres/transactions.js';
import { UnreadableError } from './store-error.js';
import { chunks, type Db, selectIn } from './tables.js';

const IN_CLEAR = new Keyring();

interface NewRow {
  hash: string;
  text: string;
  pieces: string | null;
}

interface StoredPiece {
  hash: string;
  text: string;
  /** Writing it again would change nothing: it is not transient, and is sealed as a new one would be. */
  isSettled: boolean;
}

/**
 * JSON under its hash: everything that may contain a secret, or that is too large for an event. A large blob is cut into
 * pieces, each a row of its own, so that what blobs have in common is stored once.
 */
export class Blobs {
  readonly #sealer: Keyring;

  /** Any key of `keyring` opens. Its first key seals, unless `seals` is false. */
  constructor(
    readonly keyring: Keyring,
    readonly seals = true,
  ) {
    this.#sealer = seals ? keyring : IN_CLEAR;
  }

  async put(tx: Db, json: string): Promise<string> {
    const hash = hashText(json);
    await this.putAll(tx, new Map([[hash, json]]));
    return hash;
  }

  /** Also mends a blob or a piece that is damaged, or whose key is lost. */
  async putAll(tx: Db, texts: ReadonlyMap<string, string>): Promise<void> {
    const rows: Pieces = new Map();
    const tops = [...texts].map(([hash, json]): [string, string] => [hash, cutIntoPieces(json, rows)]);
    // A piece that is there is not even touched: the sweep keeps it for as long as it keeps a blob that names it.
    for await (const { hash, isSettled } of this.#readPieces(tx, [...rows.keys()])) if (isSettled) rows.delete(hash);
    await this.#write(tx, [...rows, ...tops]);
  }

  async get<T>(db: Db, hash: string): Promise<T> {
    return (await this.getAll<T>(db, [hash])).get(hash) as T;
  }

  /** Returns the blobs by hash, each parsed. Throws if one is missing or cannot be opened. */
  async getAll<T>(db: Db, hashes: (string | undefined)[]): Promise<Map<string, T>> {
    const wanted = [...new Set(hashes)].filter((hash) => hash !== undefined);
    const tops = this.#unwritten(db, wanted);
    const rows = await selectIn(
      wanted.filter((hash) => !tops.has(hash)),
      (chunk) => db.selectFrom('blobs').select(['hash', 'data']).where('hash', 'in', chunk).execute(),
    );
    for (const { hash, data } of rows)
      tops.set(
        hash,
        opening(hash, () => this.#unpack(data)),
      );
    const missing = wanted.find((hash) => !tops.has(hash));
    if (missing) throw new UnreadableError(`The store has lost the blob ${missing}. Restore it from a backup.`);
    const pieces = await this.getPieces(db, [...tops.values()].flatMap(piecesIn), { needsKeys: true });
    return new Map([...tops].map(([hash, top]) => [hash, opening(hash, () => JSON.parse(joinPieces(top, pieces)))]));
  }

  /** Stores pieces that no blob names yet. */
  putPieces(tx: Db, texts: string[]): Promise<void> {
    return this.#write(tx, [...new Map(texts.map((text) => [hashOfPiece(text), text]))]);
  }

  /** Keeps these pieces, and those inside them, from the sweep for as long as a new blob would be kept. */
  reservePieces(tx: Db, hashes: string[]): Promise<void> {
    const list = JSON.stringify(hashes);
    return this.#write(tx, [[hashText(`reserved ${list}`), 'null']], () => hashes);
  }

  /**
   * Returns these pieces and those inside them. Leaves out any that is missing or cannot be opened, but with `needsKeys`
   * throws for one whose key this process lacks.
   */
  async getPieces(db: Db, hashes: string[], { needsKeys = false } = {}): Promise<Pieces> {
    const pieces: Pieces = new Map();
    const seen = new Set(hashes);
    for (let level = [...seen]; level.length > 0; ) {
      const next: string[] = [];
      for await (const { hash, text } of this.#readPieces(db, level, needsKeys)) {
        pieces.set(hash, text);
        for (const inner of piecesIn(text)) if (!seen.has(inner) && seen.add(inner)) next.push(inner);
      }
      level = next;
    }
    return pieces;
  }

  async *#readPieces(db: Db, hashes: string[], needsKeys = false): AsyncGenerator<StoredPiece> {
    const unwritten = this.#unwritten(db, hashes);
    for (const [hash, text] of unwritten) yield { hash, text, isSettled: false };
    for (const chunk of chunks(hashes.filter((hash) => !unwritten.has(hash)))) {
      const query = db.selectFrom('blobs').select(['hash', 'data', 'transient']).where('hash', 'in', chunk);
      for (const { hash, data, transient } of await query.execute()) {
        const text = this.#openPiece(hash, data, needsKeys);
        const isSettled = !transient && Keyring.keyIdOf(Buffer.from(data)) === this.#sealer.ids[0];
        if (text !== undefined) yield { hash, text, isSettled };
      }
    }
  }

  /** The texts of those of these rows that the transaction has put, and writes only when it commits. */
  #unwritten(db: Db, hashes: string[]): Map<string, string> {
    const wanted = new Set(hashes);
    const rows = rowsToWrite(db, this.#upsert).filter(({ hash }) => wanted.has(hash));
    return new Map(rows.map(({ hash, text }) => [hash, text]));
  }

  #openPiece(hash: string, data: Buffer, needsKeys: boolean): string | undefined {
    try {
      const text = this.#unpack(data);
      return hashOfPiece(text) === hash ? text : undefined;
    } catch (error) {
      if (needsKeys && error instanceof KeyError) throw error;
      return undefined;
    }
  }

  // SQLite returns bytes as an ArrayBuffer.
  #unpack(data: Buffer): string {
    return this.keyring.unpack(Buffer.from(data));
  }

  async #write(tx: Db, texts: [hash: string, text: string][], namedIn = piecesIn): Promise<void> {
    const rows = texts.map(([hash, text]) => ({ hash, text, pieces: namedIn(text).join() || null }));
    // Installations that share nothing can still have a blob in common.
    if (rows.length > 0) await writeLast(tx, rows, this.#upsert);
  }

  readonly #upsert = async (tx: Db, rows: NewRow[]): Promise<void> => {
    const touched_at = Date.now();
    await addKeyIds(tx, this.#sealer.ids.slice(0, 1));
    // Transactions that wrote the same rows in different orders would deadlock.
    const sorted = [...new Map(rows.map((row) => [row.hash, row])).values()].sort((a, b) => (a.hash < b.hash ? -1 : 1));
    for (const chunk of chunks(sorted)) {
      const values = chunk.map(({ hash, text, pieces }) => ({
        hash,
        touched_at,
        data: this.#sealer.pack(text),
        pieces,
      }));
      await tx
        .insertInto('blobs')
        .values(values)
        .onConflict((conflict) =>
          conflict.column('hash').doUpdateSet(({ ref }) => ({
            touched_at,
            data: ref('excluded.data'),
            pieces: ref('excluded.pieces'),
            transient: null,
          })),
        )
        .execute();
    }
  };
}

function opening<T>(hash: string, open: () => T): T {
  try {
    return open();
  } catch (error) {
    if (error instanceof KeyError) throw error;
    throw new UnreadableError(`The blob ${hash} in the store is damaged. Restore it from a backup.`);
  }
}
