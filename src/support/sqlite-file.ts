import { existsSync } from 'node:fs';

/** With these, SQLite gives the space of deleted rows back at each commit, and keeps its write-ahead log small. */
export const SHRINKING_PRAGMAS = ['auto_vacuum=FULL', 'wal_autocheckpoint=500', 'journal_size_limit=2100000'];

export const isSqliteBusy = (error: unknown): boolean => (error as { code?: string }).code === 'SQLITE_BUSY';

/** Empties a SQLite file's write-ahead log. With `convert`, a file that lacks `auto_vacuum` is written anew with it. */
export async function shrinkSqliteFile(file: string, { convert = true } = {}): Promise<void> {
  if (!existsSync(file)) return;
  const { default: Sqlite } = await import('libsql');
  const sqlite = new Sqlite(file, { timeout: 0 });
  try {
    const { auto_vacuum } = sqlite.prepare('pragma auto_vacuum').get() as { auto_vacuum: number };
    if (convert && auto_vacuum === 0) sqlite.exec('pragma auto_vacuum = full; vacuum');
    sqlite.exec('pragma wal_checkpoint(truncate)');
  } finally {
    sqlite.close();
  }
}

/** Whether another process has a SQLite file open. Call it before this one opens the file. */
export async function isSqliteFileOpen(file: string): Promise<boolean> {
  const { default: Sqlite } = await import('libsql');
  const sqlite = new Sqlite(file, { timeout: 0 });
  try {
    sqlite.exec('pragma locking_mode = exclusive; begin exclusive; rollback');
    return false;
  } catch (error) {
    if (isSqliteBusy(error)) return true;
    throw error;
  } finally {
    sqlite.close();
  }
}
