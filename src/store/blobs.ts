import { hashText, KeyError, Keyring } from '../support/index.js';
import { addKeyIds } from './keys.js';
import { UnreadableError } from './store-error.js';
import { chunks, type Db, selectIn } from './tables.js';

const IN_CLEAR = new Keyring();

/** Content-addressed text: everything that may contain a secret, or that is too large for an event. */
export class Blobs {
  /** Any key of `keyring` opens. Its first key seals, unless `seals` is false. */
  constructor(
    readonly keyring: Keyring,
    readonly seals = true,
  ) {}

  async put(tx: Db, text: string): Promise<string> {
    const hash = hashText(text);
    await this.putAll(tx, new Map([[hash, text]]));
    return hash;
  }

  async putAll(tx: Db, texts: ReadonlyMap<string, string>): Promise<void> {
    const touched_at = Date.now();
    const keyring = this.seals ? this.keyring : IN_CLEAR;
    if (texts.size > 0) await addKeyIds(tx, keyring.ids.slice(0, 1));
    for (const chunk of chunks([...texts])) {
      await tx
        .insertInto('blobs')
        .values(chunk.map(([hash, text]) => ({ hash, data: keyring.pack(text), touched_at })))
        // Writing the data again mends a blob that is damaged, or whose key is lost.
        .onConflict((conflict) =>
          conflict.column('hash').doUpdateSet(({ ref }) => ({ touched_at, data: ref('excluded.data') })),
        )
        .execute();
    }
  }

  async get<T>(db: Db, hash: string): Promise<T> {
    return (await this.getAll<T>(db, [hash])).get(hash) as T;
  }

  /** Returns the blobs by hash, each parsed as JSON. Throws if one is missing or cannot be opened. */
  async getAll<T>(db: Db, hashes: (string | undefined)[]): Promise<Map<string, T>> {
    const wanted = [...new Set(hashes)].filter((hash) => hash !== undefined);
    const rows = await selectIn(wanted, (chunk) =>
      db.selectFrom('blobs').select(['hash', 'data']).where('hash', 'in', chunk).execute(),
    );
    const found = new Map(rows.map(({ hash, data }) => [hash, this.#open(hash, data) as T]));
    const missing = wanted.find((hash) => !found.has(hash));
    if (missing) throw new UnreadableError(`The store has lost the blob ${missing}. Restore it from a backup.`);
    return found;
  }

  #open(hash: string, data: Buffer): unknown {
    try {
      return JSON.parse(this.keyring.unpack(Buffer.from(data)));
    } catch (error) {
      if (error instanceof KeyError) throw error;
      throw new UnreadableError(`The blob ${hash} in the store is damaged. Restore it from a backup.`);
    }
  }
}
