import { Keyring } from '../support/index.js';
import { BULK } from './database.js';
import { addKeyIds, keyIdsInUse, removeKeyIds } from './keys.js';
import type { Store } from './store.js';
import { chunks } from './tables.js';

const BLOBS_A_TRANSACTION = 100;

/**
 * Seals every blob and piece with the first key, so that the others can be retired, and returns the number of blobs. It is
 * safe beside runs, and to repeat.
 */
export async function reseal(store: Store): Promise<number> {
  const { keyring } = store.blobs;
  await store.write((tx) => addKeyIds(tx, keyring.ids.slice(0, 1)));
  const all = await store.db.selectFrom('blobs').select(['hash', 'pieces']).execute();
  const hashes = all.map(({ hash }) => hash);
  for (const chunk of chunks(hashes, BLOBS_A_TRANSACTION)) {
    const rows = await store.db.selectFrom('blobs').select(['hash', 'data']).where('hash', 'in', chunk).execute();
    const sealed = rows.flatMap(({ hash, data }) => {
      const packed = Buffer.from(data);
      const id = Keyring.keyIdOf(packed);
      // The store would not have opened without this key, unless it has been declared lost.
      return id && !keyring.ids.includes(id) ? [] : { hash, data: keyring.pack(keyring.unpack(packed)) };
    });
    await store.write(async (tx) => {
      for (const { hash, data } of sealed)
        await tx.updateTable('blobs').set({ data }).where('hash', '=', hash).execute();
    });
  }
  // A worker may have sealed with an old key meanwhile, and that key is then still needed.
  await store.write(async (tx) => {
    const inUse = [keyring.ids[0], ...(await keyIdsInUse(tx))];
    await removeKeyIds(
      tx,
      keyring.ids.filter((id) => !inUse.includes(id)),
    );
  }, BULK);
  await store.compact();
  const inner = new Set(all.flatMap(({ pieces }) => pieces?.split(',') ?? []));
  return hashes.filter((hash) => !inner.has(hash)).length;
}
