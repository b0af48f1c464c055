import { hashOf } from './hash.js';
import { Keyring } from './keyring.js';

const HEAD_IN_BASE64 = 8;

/** Whether text that was packed and then written in base64 is sealed. */
export const isSealed = (packed: string): boolean =>
  Keyring.keyIdOf(Buffer.from(packed.slice(0, HEAD_IN_BASE64), 'base64')) !== undefined;

/**
 * A hash of the part of a workflow's input that travels in clear. A client seals it, which ties the seal to this one
 * workflow: whoever copies sealed data out of Temporal's history cannot use it for another, or with other options.
 */
export function hashOfClearInput(workflowId: string, input: object): string {
  // A workflow drops the options that are null.
  return hashOf([workflowId, JSON.parse(JSON.stringify(input, (_, value) => value ?? undefined))]);
}
