import type { Store } from './store.js';
import { chunks } from './tables.js';

const BLOBS_A_TRANSACTION = 100;

/** Seals every blob with the first key, so that the others can be retired. It is safe beside runs, and to repeat. */
export async function reseal(store: Store): Promise<number> {
  const { keyring } = store.blobs;
  const hashes = (await store.db.selectFrom('blobs').select('hash').execute()).map(({ hash }) => hash);
  for (const chunk of chunks(hashes, BLOBS_A_TRANSACTION)) {
    const rows = await store.db.selectFrom('blobs').select(['hash', 'data']).where('hash', 'in', chunk).execute();
    const sealed = rows.map(({ hash, data }) => ({ hash, data: keyring.pack(keyring.unpack(Buffer.from(data))) }));
    await store.write(async (tx) => {
      for (const { hash, data } of sealed)
        await tx.updateTable('blobs').set({ data }).where('hash', '=', hash).execute();
    });
  }
  await store.compact();
  return hashes.length;
}
