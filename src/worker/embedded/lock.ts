import { join } from 'node:path';
import { isSqliteBusy, poll } from '../../support/index.js';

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
  const tryLock = async () => {
    try {
      database.exec('BEGIN EXCLUSIVE');
      return { unlock: () => void database.close() };
    } catch (error) {
      if (!isSqliteBusy(error)) throw error;
    }
    const rival = await findRival();
    if (!rival) return undefined;
    database.close();
    return { rival };
  };
  // Two stacks that try at the same moment can both be refused, so each has its own pace.
  return poll(tryLock, { everyMs: 10 + Math.random() * 20 });
}
