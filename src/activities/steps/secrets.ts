import { type Json, PermanentError, type ThingRecord } from '../../model/core/index.js';
import { secretKey, secretsUsedIn } from '../../model/input/index.js';
import type { Provider } from '../../providers/contract/index.js';
import { readSecret } from '../../support/index.js';

/**
 * Returns the values for a step's placeholders: the imported ones, and the secrets as this worker has them now.
 * Throws if a secret that the step needs is missing. A secret that it does not need stays a placeholder.
 */
export function withSecrets(
  imported: Record<string, Json>,
  { secrets = [], state }: ThingRecord,
  provider: Provider,
  spec: Json,
): Record<string, Json> {
  if (secrets.length === 0) return imported;
  const needed = state === 'deleting' ? secretsUsedIn(neededToDelete(provider, spec)) : secrets;
  const values = { ...imported };
  for (const name of secrets) {
    const secret = readSecret(name);
    // What is stored under this key is only the hash of the value that was last applied.
    delete values[secretKey(name)];
    if ('value' in secret) values[secretKey(name)] = secret.value;
    else if (needed.includes(name)) throw new PermanentError(secret.missing);
  }
  return values;
}

/** Objects and releases, which come from `expand`, are deleted by their identity, and no secret is part of that. */
function neededToDelete(provider: Provider, spec: Json): Json {
  if (provider.neededToDelete) return provider.neededToDelete(spec);
  return provider.footprint?.(spec) ?? (provider.expand ? null : spec);
}
