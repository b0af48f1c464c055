import { createCipheriv, createDecipheriv, hash, randomBytes } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';

const COMPRESSED = 1;
const SEALED = 2;
const COMPRESS_FROM_BYTES = 1024;
const [KEY_ID_BYTES, NONCE_BYTES, TAG_BYTES] = [4, 12, 16];
const UNPACKED_LIMIT_BYTES = 400 * 2 ** 20;

export class KeyError extends Error {
  override name = 'KeyError';
}

/**
 * Packs text for the store and for Temporal's history: one byte of flags, then the text, gzipped if long and sealed
 * with AES-256-GCM (key id, nonce, tag, ciphertext) if there is a key. The first key seals; any of them opens.
 */
export class Keyring {
  /** How many of a packed value's first bytes `keyIdOf` needs. */
  static readonly HEAD_BYTES = 1 + KEY_ID_BYTES;

  /** The id of the key that the value is sealed with, or undefined if it is not sealed. */
  static keyIdOf(packed: Buffer): string | undefined {
    return (packed[0] ?? 0) & SEALED ? packed.subarray(1, Keyring.HEAD_BYTES).toString('hex') : undefined;
  }

  readonly #keys: { id: Buffer; key: Buffer }[];

  /** `keys` is the value of `COPPICE_ENCRYPTION_KEY`: keys in base64, separated by commas. */
  constructor(keys = '') {
    this.#keys = (keys.match(/[^,\s]+/g) ?? []).map((text) => {
      const key = Buffer.from(text, 'base64');
      if (key.length !== 32) {
        throw new KeyError('COPPICE_ENCRYPTION_KEY must be 32 bytes in base64. Make one with: openssl rand -base64 32');
      }
      return { id: hash('sha256', key, 'buffer').subarray(0, KEY_ID_BYTES), key };
    });
  }

  /** The keys' ids, which are no secret. The first key's comes first. */
  get ids(): string[] {
    return this.#keys.map(({ id }) => id.toString('hex'));
  }

  pack(text: string): Buffer {
    const compress = text.length >= COMPRESS_FROM_BYTES;
    const body = compress ? gzipSync(text, { level: 1 }) : Buffer.from(text);
    const [current] = this.#keys;
    const flags = Buffer.of((compress ? COMPRESSED : 0) | (current ? SEALED : 0));
    if (!current) return Buffer.concat([flags, body]);
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', current.key, nonce).setAAD(flags);
    const ciphertext = Buffer.concat([cipher.update(body), cipher.final()]);
    return Buffer.concat([flags, current.id, nonce, cipher.getAuthTag(), ciphertext]);
  }

  unpack(packed: Buffer): string {
    const flags = packed.readUInt8(0);
    const body = flags & SEALED ? this.#open(packed) : packed.subarray(1);
    return (flags & COMPRESSED ? gunzipSync(body, { maxOutputLength: UNPACKED_LIMIT_BYTES }) : body).toString();
  }

  #open(packed: Buffer): Buffer {
    const nonceAt = 1 + KEY_ID_BYTES;
    const tagAt = nonceAt + NONCE_BYTES;
    const id = packed.subarray(1, nonceAt);
    const match = this.#keys.find((candidate) => candidate.id.equals(id));
    if (!match) {
      throw new KeyError(
        `The data is sealed with a key (id ${id.toString('hex')}) that is not in COPPICE_ENCRYPTION_KEY. ` +
          'Give clients and workers the same keys.',
      );
    }
    const decipher = createDecipheriv('aes-256-gcm', match.key, packed.subarray(nonceAt, tagAt));
    decipher.setAAD(packed.subarray(0, 1)).setAuthTag(packed.subarray(tagAt, tagAt + TAG_BYTES));
    return Buffer.concat([decipher.update(packed.subarray(tagAt + TAG_BYTES)), decipher.final()]);
  }
}
