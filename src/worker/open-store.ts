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
import { homeFolder, KeyError, Keyring, setting } from '../support/index.js';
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
  { notifies = false, mustExist = false, mayLackKeys = false } = {},
): Promise<Store> {
  const sharedKeys = options.encryptionKey ?? setting('COPPICE_ENCRYPTION_KEY');
  const keyring = new Keyring([sharedKeys, options.localKey].join());
  const home = options.home ?? homeFolder();
  const file = join(home, 'coppice.db');
  const postgres = await configuredPostgres(options);
  if (mustExist && !postgres && !existsSync(file)) throw noStore(home);
  const database = postgres ?? (await openSqlite(file));
  try {
    if (mustExist && postgres && !(await hasPostgresStore(database.db))) throw noStore(database.description);
    const isShared = postgres !== undefined;
    const keyUse = { seals: !mustExist, isFirstKeyLocal: isShared && !sharedKeys, mayLackKeys };
    const store = await openStore(database, keyring, notifies, keyUse);
    await requireNotMoved(store);
    return store;
  } catch (error) {
    await database.db.destroy();
    if (error instanceof StoreError || error instanceof KeyError) throw error;
    throw certificateError(database, error) ?? new Error(`${database.description} cannot be opened`, { cause: error });
  }
}

const UNKNOWN_AUTHORITY = /SELF_SIGNED_CERT|UNABLE_TO_VERIFY_LEAF_SIGNATURE|UNABLE_TO_GET_ISSUER_CERT/;

/** psql accepts any certificate under sslmode=require, so a URL that works there can fail here. */
function certificateError({ description }: Database, error: unknown): SettingError | undefined {
  const { code = '', message } = error as NodeJS.ErrnoException;
  const advice = UNKNOWN_AUTHORITY.test(code)
    ? 'Add sslrootcert=FILE to COPPICE_DATABASE_URL, where FILE has the certificate of the authority that signed it'
    : code === 'ERR_TLS_CERT_ALTNAME_INVALID'
      ? 'Put a host name that the certificate has into COPPICE_DATABASE_URL'
      : undefined;
  if (!advice) return undefined;
  return new SettingError(
    `The certificate of ${description} cannot be verified (${message}). ` +
      `Unlike psql, Coppice verifies it under sslmode=require too. ${advice}.`,
  );
}
