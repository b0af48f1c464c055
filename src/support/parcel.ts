import { PART_SIZE, type Parcel } from '../model/run/index.js';
import type { Keyring } from './keyring.js';

export const packText = (keyring: Keyring, text: string): string => keyring.pack(text).toString('base64');
export const unpackText = (keyring: Keyring, packed: string): string => keyring.unpack(Buffer.from(packed, 'base64'));

export const packJson = (keyring: Keyring, value: unknown): string => packText(keyring, JSON.stringify(value));
export const unpackJson = <T>(keyring: Keyring, packed: string): T => JSON.parse(unpackText(keyring, packed));

export async function toParcel(packed: string, putPart: (part: string) => Promise<string>): Promise<Parcel> {
  if (packed.length <= PART_SIZE) return { packed };
  const parts: string[] = [];
  for (let start = 0; start < packed.length; start += PART_SIZE) {
    parts.push(await putPart(packed.slice(start, start + PART_SIZE)));
  }
  return { parts };
}

export async function fromParcel(parcel: Parcel, getPart: (hash: string) => Promise<string>): Promise<string> {
  if ('packed' in parcel) return parcel.packed;
  let packed = '';
  for (const hash of parcel.parts) packed += await getPart(hash);
  return packed;
}
