import { type Json, valueAt } from '../../model/core/index.js';

/** A SopsSecret is meant to be applied as it is, since its operator decrypts it. */
export const isEncrypted = (document: Json | undefined): boolean =>
  String(valueAt(document, ['sops', 'mac'])).startsWith('ENC[') &&
  !String(valueAt(document, ['kind'])).startsWith('Sops');

export const ENCRYPTED =
  'is encrypted with SOPS, which Coppice does not decrypt; pipe the output of "sops -d" in, or name the decrypted file';
