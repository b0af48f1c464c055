import type { Keyring } from '../support/index.js';
import { hashText } from '../support/index.js';
import { chunks, type Db, selectIn } from './tables.js';

/** Content-addressed text: everything that may hold a secret, or that is too large for an event. */
export class Blobs {
  constructor(readonly keyring: Keyring) {}

  async put(tx: Db, text: string): Promise<string> {
    const hash = hashText(text);
    await this.putAll(tx, new Map([[hash, text]]));
    return hash;
  }

  async putAll(tx: Db, texts: ReadonlyMap<string, string>): Promise<void> {
    const touched_at = Date.now();
    for (const chunk of chunks([...texts])) {
      await tx
        .insertInto('blobs')
        .values(chunk.map(([hash, text]) => ({ hash, data: this.keyring.pack(text), touched_at })))
        .onConflict((conflict) => conflict.column('hash').doUpdateSet({ touched_at }))
        .execute();
    }
  }

  async get<T>(db: Db, hash: string): Promise<T> {
    return (await this.getAll<T>(db, [hash])).get(hash) as T;
  }

  /** Parsed as JSON. */
  async getAll<T>(db: Db, hashes: (string | undefined)[]): Promise<Map<string, T>> {
    const wanted = [...new Set(hashes)].filter((hash) => hash !== undefined);
    const rows = await selectIn(wanted, (chunk) =>
      db.selectFrom('blobs').select(['hash', 'data']).where('hash', 'in', chunk).execute(),
    );
    const found = new Map(rows.map(({ hash, data }) => [hash, JSON.parse(this.keyring.unpack(Buffer.from(data)))]));
    const missing = wanted.find((hash) => !found.has(hash));
    if (missing) throw new Error(`The store has lost the blob ${missing}. Restore it from a backup.`);
    return found;
  }
}
