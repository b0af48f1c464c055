import { isJsonObject, type JsonObject } from '../core/index.js';

export const SIGNAL_NAMES = ['resume', 'skip', 'approve', 'rollback'] as const;
export type SignalName = (typeof SIGNAL_NAMES)[number];

export interface SignalPayload {
  /** Names of stuck items. A parent's name stands for all that is in it. */
  items?: string[];
  reason?: string;
  /** Defaults to the client identity that Temporal recorded for the signal. */
  sender?: string;
  /** Comes back in `lastSignal`, so that a sender can find its own. */
  id?: string;
  /** `approve`: the plan that is meant. */
  planId?: string;
  /** `resume`, for one item: fields that replace those of its recorded spec. The client sends them as `packedSpec`. */
  spec?: JsonObject;
  packedSpec?: string;
  /** `resume`: the one finalizer to remove from the items. */
  finalizer?: string;
  /** From a client with a key: the sealed stamp of the signal. */
  seal?: string;
}

const TEXT_LIMIT = 2000;
const isText = (value: unknown): boolean => typeof value === 'string' && value.length <= TEXT_LIMIT;

// Checked by hand: zod in the workflow bundle would be initialised again for every run.
const FIELDS: Record<keyof SignalPayload, { valid: (value: unknown) => boolean; only?: SignalName }> = {
  items: { valid: (value) => Array.isArray(value) && value.every(isText) },
  reason: { valid: isText },
  sender: { valid: isText },
  id: { valid: isText },
  seal: { valid: isText },
  planId: { valid: isText, only: 'approve' },
  spec: { valid: isJsonObject, only: 'resume' },
  packedSpec: { valid: (value) => typeof value === 'string', only: 'resume' },
  finalizer: { valid: isText, only: 'resume' },
};

/**
 * Returns why the payload is invalid for this signal, or undefined if it is valid. An unknown field is invalid: if a
 * misspelt `item` were ignored, the signal would apply to every stuck item.
 */
export function signalFault(name: SignalName, payload: unknown): string | undefined {
  if (!isJsonObject(payload)) return 'expected a JSON object such as {"items": ["a"], "reason": "..."}';
  for (const [field, value] of Object.entries(payload)) {
    const rule = Object.hasOwn(FIELDS, field) ? FIELDS[field as keyof SignalPayload] : undefined;
    if (!rule || (rule.only ?? name) !== name) return `${name} has no field ${JSON.stringify(field.slice(0, 50))}`;
    if (!rule.valid(value)) return `the field "${field}" has the wrong type or is over ${TEXT_LIMIT} characters`;
  }
  if (name === 'skip' && !(payload as SignalPayload).items?.length) return 'skip needs "items"';
  return undefined;
}
