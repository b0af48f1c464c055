// The worker's side of what client/content.ts sends.
import type { Parcel } from '../model/run/index.js';
import { type Store, UnreadableError } from '../store/index.js';
import { fromParcel, isSealed, joinPieces, KeyError, piecesIn, unpackText } from '../support/index.js';

export const DAMAGED = 'the input: its parcel is damaged; send it again';
const LOST = 'the input: the store has lost a part of it since it was sent; send it again';

export const putPart = (store: Store, part: string): Promise<string> =>
  store.writeTransient((tx) => store.blobs.put(tx, JSON.stringify({ part })));

/** Returns one part of a parcel, and '' for any other blob, since the answer goes into Temporal's history in clear. */
export async function getPart(store: Store, hash: string): Promise<string> {
  const { part = '' } = await store.blobs.get<{ part?: string }>(store.db, hash);
  return part;
}

/** Returns the places in the list of those pieces that the store does not have whole. */
export async function findPieces(store: Store, list: Parcel): Promise<number[]> {
  const { content: hashes } = await openParcel<string[]>(store, list);
  // Reserved first, so that the sweep cannot take a piece between this answer and the start of the run.
  await store.writeTransient((tx) => store.blobs.reservePieces(tx, hashes));
  const pieces = await store.blobs.getPieces(store.db, hashes);
  const whole = new Map<string, boolean>();
  const isWhole = (hash: string): boolean => {
    const text = pieces.get(hash);
    if (!whole.has(hash)) whole.set(hash, text !== undefined && piecesIn(text).every(isWhole));
    return whole.get(hash) === true;
  };
  return hashes.flatMap((hash, place) => (isWhole(hash) ? [] : place));
}

export async function putPieces(store: Store, list: Parcel): Promise<number> {
  const { content: texts } = await openParcel<string[]>(store, list);
  await store.writeTransient((tx) => store.blobs.putPieces(tx, texts));
  return texts.length;
}

/** Throws an error for which `isUnreadable` holds if the parcel cannot be opened. Any other error may pass. */
export async function openParcel<T>(store: Store, parcel: Parcel): Promise<{ content: T; wasSealed: boolean }> {
  const packed = await fromParcel(parcel, (hash) => getPart(store, hash)).catch((error: unknown) => {
    throw error instanceof UnreadableError ? new UnreadableError(LOST) : error;
  });
  const top = decoding(() => unpackText(store.blobs.keyring, packed));
  const pieces = await store.blobs.getPieces(store.db, piecesIn(top));
  if ([top, ...pieces.values()].flatMap(piecesIn).some((hash) => !pieces.has(hash))) throw new UnreadableError(LOST);
  return { content: decoding(() => JSON.parse(joinPieces(top, pieces))), wasSealed: isSealed(packed) };
}

function decoding<T>(decode: () => T): T {
  try {
    return decode();
  } catch (error) {
    throw error instanceof KeyError ? error : new UnreadableError(DAMAGED);
  }
}
