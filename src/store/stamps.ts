import type { Stamp } from '../support/index.js';
import type { Store } from './store.js';

/** An older stamp is refused, so the store need not remember it. */
const STAMP_LIFE_MS = 7 * 86_400_000;

/** Whether the stamp is good for this user: it has not expired, and no other has used it. */
export async function spendStamp(store: Store, { id, at }: Stamp, user: string): Promise<boolean> {
  const oldest = Date.now() - STAMP_LIFE_MS;
  if (at < oldest) return false;
  return store.writeTransient(async (tx) => {
    await tx.deleteFrom('stamps').where('made_at', '<', oldest).execute();
    await tx
      .insertInto('stamps')
      .values({ id, made_at: at, used_by: user })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return (await tx.selectFrom('stamps').select('used_by').where('id', '=', id).executeTakeFirst())?.used_by === user;
  });
}
