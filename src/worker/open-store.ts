import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  type Database,
  hasPostgresStore,
  openPostgres,
  openSqlite,
  openStore,
  requireNotMoved,
  type Store,
  StoreError,
} from '../store/index.js';
import { homeFolder, Keyring, setting } from '../support/index.js';
import type { WorkerOptions } from './options.js';
import { SettingError } from './setting-error.js';

const URL_FORM =
  'COPPICE_DATABASE_URL must be a URL such as postgres://user:password@host:5432/coppice. ' +
  'A password with signs such as # or / has to be percent-encoded, or given in PGPASSWORD.';

export async function configuredPostgres(options: WorkerOptions): Promise<Database | undefined> {
  const url = options.databaseUrl ?? setting('COPPICE_DATABASE_URL');
  if (!url) return undefined;
  if (!/^postgres(ql)?:\/\//.test(url)) throw new SettingError(URL_FORM);
  // The rest is for the driver to judge, since it also takes forms with a socket in place of the host.
  return openPostgres(url).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ERR_INVALID_URL' ? new SettingError(URL_FORM) : error;
  });
}

const noStore = (place: string): StoreError =>
  new StoreError(`${place} has no store. Use the COPPICE_DATABASE_URL or COPPICE_HOME of the workers.`);

export async function openConfiguredStore(
  options: WorkerOptions,
  { notifies = false, mustExist = false } = {},
): Promise<Store> {
  const keyring = new Keyring(options.encryptionKey ?? setting('COPPICE_ENCRYPTION_KEY'));
  const home = options.home ?? homeFolder();
  const file = join(home, 'coppice.db');
  const postgres = await configuredPostgres(options);
  if (mustExist && !postgres && !existsSync(file)) throw noStore(home);
  const database = postgres ?? (await openSqlite(file));
  try {
    if (mustExist && postgres && !(await hasPostgresStore(database.db))) throw noStore(database.description);
    const store = await openStore(database, keyring, notifies);
    await requireNotMoved(store);
    return store;
  } catch (error) {
    await database.db.destroy();
    throw error instanceof StoreError ? error : new Error(`${database.description} cannot be opened`, { cause: error });
  }
}
