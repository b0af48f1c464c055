import type { Parcel } from '../model/run/index.js';
import type { Store } from '../store/index.js';
import { fromParcel, unpackJson } from '../support/index.js';

export const putPart = (store: Store, part: string): Promise<string> =>
  store.writeTransient((tx) => store.blobs.put(tx, JSON.stringify({ part })));

/** Returns one part of a parcel, and '' for any other blob, since the answer goes into Temporal's history in clear. */
export async function getPart(store: Store, hash: string): Promise<string> {
  const { part = '' } = await store.blobs.get<{ part?: string }>(store.db, hash);
  return part;
}

export const joinParcel = (store: Store, parcel: Parcel): Promise<string> =>
  fromParcel(parcel, (hash) => getPart(store, hash));

export async function openParcel<T>(store: Store, parcel: Parcel): Promise<T> {
  return unpackJson(store.blobs.keyring, await joinParcel(store, parcel));
}

/** The refusal of a worker that requires sealed input. */
export const NOT_SEALED =
  'this worker runs only what is sealed with its key. Use the coppice command with the same COPPICE_HOME, or a ' +
  'current client with the same COPPICE_ENCRYPTION_KEY. For plain JSON, run "coppice dev"';
