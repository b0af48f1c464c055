import type { InputObject } from '../../../kube/index.js';
import type { ExpandContext } from '../../../model/input/index.js';
import { withAnnotations } from './config.js';

const NONCE = 'kapp.k14s.io/nonce';

/**
 * Gives `kapp.k14s.io/nonce` a new value, so that each run updates the object. The value counts up from the recorded
 * one instead of being the time, so that a plan and the apply that follows it have the same plan id.
 */
export function withNonces(objects: InputObject[], { recorded }: ExpandContext): InputObject[] {
  const hasNonce = ({ object }: InputObject): boolean => object.metadata.annotations?.[NONCE] !== undefined;
  if (!objects.some(hasNonce)) return objects;
  let nonce = 1;
  for (const { facts } of recorded.values()) nonce = Math.max(nonce, Number(facts?.nonce ?? 0) + 1);
  return objects.map((each) =>
    hasNonce(each) ? { ...withAnnotations(each, { [NONCE]: String(nonce) }), facts: { ...each.facts, nonce } } : each,
  );
}
