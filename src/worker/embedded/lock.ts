import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'libsql';

/**
 * Waits until this process is the home's only stack, or until `findRival` finds the one that is. The lock is SQLite's,
 * which is the system's file lock: unlike a lock file, it is free the moment that its holder dies.
 */
export async function lockHome<Rival>(
  home: string,
  findRival: () => Promise<Rival | undefined>,
): Promise<{ unlock(): void; rival?: never } | { unlock?: never; rival: Rival }> {
  const database = new Database(join(home, 'stack.lock'), { timeout: 0 });
  for (;;) {
    try {
      database.exec('BEGIN EXCLUSIVE');
      return { unlock: () => void database.close() };
    } catch (error) {
      if ((error as { code?: string }).code !== 'SQLITE_BUSY') throw error;
    }
    const rival = await findRival();
    if (rival) {
      database.close();
      return { rival };
    }
    await sleep(10 + Math.random() * 20);
  }
}
