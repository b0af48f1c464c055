import type { Store } from './store.js';
import type { Db } from './tables.js';

/** A worker counts as gone once it has not announced itself for this long. */
export const WORKER_SEEN_MS = 60_000;

export async function announceWorker(store: Store, id: string, taskQueue: string, types: string[]): Promise<void> {
  const seen_at = Date.now();
  await store.writeTransient((tx) =>
    tx
      .insertInto('workers')
      .values({ id, task_queue: taskQueue, types: JSON.stringify(types), seen_at })
      .onConflict((conflict) => conflict.column('id').doUpdateSet({ seen_at }))
      .execute(),
  );
}

export async function withdrawWorker(store: Store, id: string): Promise<void> {
  await store.writeTransient((tx) => tx.deleteFrom('workers').where('id', '=', id).execute());
}

/** The item types that the live workers of a task queue have. */
export async function typesOfWorkers(db: Db, taskQueue: string): Promise<string[]> {
  const rows = await db
    .selectFrom('workers')
    .select('types')
    .distinct()
    .where('task_queue', '=', taskQueue)
    .where('seen_at', '>', Date.now() - WORKER_SEEN_MS)
    .execute();
  return [...new Set(rows.flatMap(({ types }): string[] => JSON.parse(types)))];
}
