import { existsSync } from 'node:fs';
import {
  ClusterDatabase,
  type Database,
  hasPostgresStore,
  openPostgres,
  openSqlite,
  openStore,
  requireNotMoved,
  type Store,
  StoreError,
} from '../store/index.js';
import { homeFolder, KeyError, Keyring, setting, stateNamespace, storeFile } from '../support/index.js';
import type { WorkerOptions } from './options.js';
import { SettingError } from './setting-error.js';

const URL_FORM =
  'COPPICE_DATABASE_URL must be a URL such as postgres://user:password@host:5432/coppice. ' +
  'A password with signs such as # or / has to be percent-encoded, or given in PGPASSWORD.';

export type StoreKind = 'home' | 'cluster' | 'postgres';

const databaseUrl = (options: WorkerOptions): string => options.databaseUrl ?? setting('COPPICE_DATABASE_URL') ?? '';

/** Where the settings say that the store is. */
export function configuredPlace(options: WorkerOptions = {}): StoreKind {
  if (!databaseUrl(options)) return stateNamespace() ? 'cluster' : 'home';
  if (!stateNamespace()) return 'postgres';
  throw new SettingError('COPPICE_DATABASE_URL and COPPICE_STATE_NAMESPACE each name a store. Set only one of them.');
}

export async function openCluster(): Promise<ClusterDatabase> {
  const namespace = stateNamespace() ?? '';
  if (/^[a-z\d]([-a-z\d]{0,61}[a-z\d])?$/.test(namespace)) return ClusterDatabase.open(namespace);
  throw new SettingError('COPPICE_STATE_NAMESPACE must be the name of a Namespace, such as coppice.');
}

export async function openDatabase(
  place: StoreKind,
  options: WorkerOptions = {},
  mustExist = false,
): Promise<Database> {
  if (place === 'home') {
    if (mustExist && !existsSync(storeFile(options.home))) throw noStore(options.home ?? homeFolder());
    return openSqlite(storeFile(options.home));
  }
  if (place === 'cluster') {
    const cluster = await openCluster();
    if (mustExist && !cluster.exists) throw noStore(cluster.description);
    return cluster;
  }
  const url = databaseUrl(options);
  if (!/^postgres(ql)?:\/\//.test(url)) throw new SettingError(URL_FORM);
  // The rest is for the driver to judge, since it also takes forms with a socket in place of the host.
  return openPostgres(url).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ERR_INVALID_URL' ? new SettingError(URL_FORM) : error;
  });
}

const noStore = (place: string): StoreError =>
  new StoreError(
    `${place} has no store. Use the workers' COPPICE_DATABASE_URL, COPPICE_STATE_NAMESPACE or COPPICE_HOME.`,
  );

interface Opening {
  notifies?: boolean;
  mustExist?: boolean;
  mayLackKeys?: boolean;
  /** By default, the one that the settings name. A store in a cluster has to be given, since its caller takes the turns. */
  database?: Database;
}

export async function openConfiguredStore(
  options: WorkerOptions,
  { notifies = false, mustExist = false, mayLackKeys = false, database: given }: Opening = {},
): Promise<Store> {
  const sharedKeys = options.encryptionKey ?? setting('COPPICE_ENCRYPTION_KEY');
  const keyring = new Keyring([sharedKeys, options.localKey].join());
  if (!given && configuredPlace(options) === 'cluster') {
    throw new SettingError('COPPICE_STATE_NAMESPACE is for the embedded stack. Give a worker COPPICE_DATABASE_URL.');
  }
  const database = given ?? (await openDatabase(configuredPlace(options), options, mustExist));
  try {
    if (mustExist && database.kind === 'postgres' && !(await hasPostgresStore(database.db)))
      throw noStore(database.description);
    const isShared = database.kind !== 'sqlite';
    const keyUse = { seals: !mustExist, isFirstKeyLocal: isShared && !sharedKeys, mayLackKeys };
    const store = await openStore(database, keyring, notifies, keyUse);
    await requireNotMoved(store);
    return store;
  } catch (error) {
    if (!given) await database.db.destroy();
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
