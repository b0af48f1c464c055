import type { ThingRecord } from '../../model/core/index.js';
import { type ContentChange, changedVersions } from '../../model/input/index.js';
import { maskSecrets } from '../../support/index.js';
import type { NewGraph } from './declared.js';
import type { StoredSpec } from './specs.js';

/** By key, the versions that change in things that are no members. A head tells those of its unit. */
export async function versionsThatChange(
  load: (hashes: string[]) => Promise<ReadonlyMap<string, StoredSpec>>,
  { things }: NewGraph,
  recorded: ReadonlyMap<string, ThingRecord>,
): Promise<[string, ContentChange[]][]> {
  const updated = [...things.values()].flatMap(({ item, thing, provider, specText }) => {
    const old = recorded.get(item.key);
    if (!old?.spec || old.spec === item.spec || old.type !== item.type || item.memberOf || old.memberOf) return [];
    const now = new Map(provider.versions?.(thing.spec));
    return now.size > 0 ? { key: item.key, hash: old.spec, now, provider, specText } : [];
  });
  const stored = await load(updated.map(({ hash }) => hash));
  return updated.map(({ key, hash, now, provider, specText }) => {
    const old = stored.get(hash) as StoredSpec;
    const secrets = [old, JSON.parse(specText || '{}') as StoredSpec].flatMap((each) => each.secrets ?? []);
    const changes = changedVersions(new Map(provider.versions?.(old.spec)), now);
    return [key, changes.map((each) => ({ ...each, detail: maskSecrets(`${each.detail}`, secrets) }))];
  });
}
