import { isJsonObject, isSecretName, type Json, stringsIn, type ThingRecord } from '../../model/core/index.js';
import type { ExpandContext, FlatInstallation } from '../../model/input/index.js';
import { sameThing } from '../../model/ownership/index.js';
import { ProviderError } from '../../providers/contract/index.js';
import type { Store } from '../../store/index.js';
import { canonicalJson } from '../../support/index.js';
import type { NewGraph, NewThing } from './declared.js';
import type { Input } from './input.js';
import type { StoredSpec } from './specs.js';

/** The values of the parameters and fields whose name suggests a secret, those of sub-installations included. */
export function secretParameters(flat: Pick<FlatInstallation, 'parameters' | 'innerParameters'>): string[] {
  const secrets = new Set<string>();
  const collect = (value: Json, isSecret: boolean): void => {
    if (Array.isArray(value)) for (const entry of value) collect(entry, isSecret);
    else if (isJsonObject(value))
      for (const name in value) collect(value[name] as Json, isSecret || isSecretName(name));
    else if (isSecret && typeof value === 'string' && value !== '') secrets.add(value);
    // A PIN is a secret. A key size or a count of passes is not, and masking it would hide every such number.
    else if (isSecret && typeof value === 'number' && value >= 10_000) secrets.add(String(value));
  };
  collect([flat.parameters, ...(flat.innerParameters ?? [])], false);
  return [...secrets];
}

/**
 * A spec is stored with the secret values that occur in it, so its hash also changes with the parameters alone. That is
 * no change of the thing, so such a thing keeps the spec that is recorded for it.
 */
export async function keepRecordedSpecs({ things }: NewGraph, { recorded, specsOf }: ExpandContext): Promise<void> {
  const pairs: [NewThing, ThingRecord][] = [];
  for (const [key, declared] of things) {
    const record = recorded.get(key);
    if (record?.spec && record.spec !== declared.item.spec && sameThing(record, declared.item))
      pairs.push([declared, record]);
  }
  if (pairs.length === 0) return;
  const specs = await specsOf(pairs.map(([, record]) => record));
  for (const [index, [{ item, thing }, record]] of pairs.entries()) {
    if (canonicalJson(specs[index]) === canonicalJson(thing.spec)) item.spec = record.spec;
  }
}

/** The secret values of all declared things. */
export function declaredSecrets({ things }: Pick<NewGraph, 'things'>): string[] {
  // The members of a unit have one list between them.
  const lists = new Set(
    [...things.values()].flatMap(({ provider, thing, specText }) => [
      thing.secrets ?? [],
      specText.includes('"secrets":') ? ((JSON.parse(specText) as StoredSpec).secrets ?? []) : [],
      stringsIn(provider.secrets?.(thing.spec)),
    ]),
  );
  return [...new Set([...lists].flat())];
}

/** Says where the input's secrets end up in clear. Returns no note if it has none, or if they are sealed all the way. */
export function exposureNotes(store: Store, input: Input, { things }: NewGraph, parameters: string[]): string[] {
  const { keyring, seals } = store.blobs;
  if (seals && !input.wasInClear) return [];
  const hasSecret = ({ provider, thing }: NewThing): boolean =>
    Boolean(ProviderError.naming(thing.name, () => provider.secrets?.(thing.spec))?.length);
  if (parameters.length === 0 && ![...things.values()].some(hasSecret)) return [];
  if (seals) {
    return [
      "The input has secrets and was sent in clear, so whoever can read Temporal's history can read them. " +
        "Give the client the workers' COPPICE_ENCRYPTION_KEY.",
    ];
  }
  const places = input.wasInClear ? "the store and Temporal's history keep" : 'the store keeps';
  const who = keyring.ids.length > 0 ? 'everywhere that uses this store' : 'for the workers and the clients';
  return [`The input has secrets, and ${places} them in clear. Set COPPICE_ENCRYPTION_KEY ${who}.`];
}
