import { existingInstallations } from './inventory.js';
import type { Db } from './tables.js';

/** What an installation still has to do because the store was restored from a backup. */
export interface Behind {
  /** Things that cannot be observed are applied again, since they may have been deleted after the backup. */
  reapply: boolean;
  /** Deletions need approval, since another installation may have joined a thing after the backup. */
  confirm: boolean;
}

/** Marks every installation as behind, and returns their names. */
export async function markRestored(tx: Db): Promise<string[]> {
  const installations = await existingInstallations(tx);
  await tx.deleteFrom('restores').execute();
  for (const installation of installations) {
    await tx.insertInto('restores').values({ installation, reapply: 1, confirm: 1 }).execute();
  }
  await tx.updateTable('upkeep').set({ restored_at: Date.now() }).execute();
  return installations;
}

/** When the store was last marked as restored, or 0. */
export async function restoredAt(db: Db): Promise<number> {
  return (await db.selectFrom('upkeep').select('restored_at').executeTakeFirstOrThrow()).restored_at ?? 0;
}

export async function readBehind(db: Db, installation: string): Promise<Behind> {
  const row = await db.selectFrom('restores').selectAll().where('installation', '=', installation).executeTakeFirst();
  return { reapply: Boolean(row?.reapply), confirm: Boolean(row?.confirm) };
}

/** For a run that has succeeded. It has applied everything again, and a person has approved what it deleted. */
export async function catchUp(tx: Db, installation: string, hasDeleted: boolean): Promise<void> {
  await tx
    .updateTable('restores')
    .set({ reapply: 0, ...(hasDeleted && { confirm: 0 }) })
    .where('installation', '=', installation)
    .execute();
}
