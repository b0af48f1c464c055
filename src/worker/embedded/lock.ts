import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isSqliteBusy } from '../../support/index.js';

/**
 * Polls for the home's lock, until this process has it or `findRival` finds the stack that has it. It is a SQLite lock, and
 * so a file lock of the system: unlike a lock file, it is freed as soon as its holder dies.
 */
export async function lockHome<Rival>(
  home: string,
  findRival: () => Promise<Rival | undefined>,
): Promise<{ unlock(): void; rival?: never } | { unlock?: never; rival: Rival }> {
  const { default: Database } = await import('libsql');
  const database = new Database(join(home, 'stack.lock'), { timeout: 0 });
  for (;;) {
    try {
      database.exec('BEGIN EXCLUSIVE');
      return { unlock: () => void database.close() };
    } catch (error) {
      if (!isSqliteBusy(error)) throw error;
    }
    const rival = await findRival();
    if (rival) {
      database.close();
      return { rival };
    }
    await sleep(10 + Math.random() * 20);
  }
}
