import { join } from 'node:path';
import { openPostgres, openSqlite } from '../activities/store/database.js';
import { openStore, type Store } from '../activities/store/store.js';
import { homeFolder, setting } from '../support/environment.js';
import { Keyring } from '../support/keyring.js';
import type { WorkerOptions } from './options.js';

export async function openConfiguredStore(options: WorkerOptions, notifies = false): Promise<Store> {
  const keyring = new Keyring(options.encryptionKey ?? setting('COPPICE_ENCRYPTION_KEY'));
  const url = options.databaseUrl ?? setting('COPPICE_DATABASE_URL');
  const database = await (url ? openPostgres(url) : openSqlite(join(options.home ?? homeFolder(), 'coppice.db')));
  return openStore(database, keyring, notifies);
}
