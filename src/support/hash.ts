import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

/** JSON with sorted keys, so that equal values give equal text. */
export const canonicalJson = (value: unknown): string => stringify(value) ?? 'null';

/** 128 bits of SHA-256: hashes sit in every record, and this many cannot collide in practice. */
export const hashText = (text: string): string => hash('sha256', text, 'hex').slice(0, 32);

export const hashOf = (value: unknown): string => hashText(canonicalJson(value));
