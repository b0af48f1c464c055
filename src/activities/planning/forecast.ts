import { at, contentsOf, MultiMap, type ThingRecord } from '../../model/core/index.js';
import type { ExpandContext } from '../../model/input/index.js';
import { describeClaim, type RecordedClaim } from '../../model/ownership/index.js';
import type { Contents, Planned } from '../../model/plan/index.js';
import type { Forecast, ForecastContext, Providers } from '../../providers/contract/index.js';

/** Asks the providers what deleting these orphans would do. A provider that cannot tell has no say: the step checks again. */
export async function forecast(
  providers: Providers,
  orphans: ThingRecord[],
  context: ForecastContext,
): Promise<Forecast[]> {
  const byType = new MultiMap<ThingRecord>();
  for (const record of orphans) byType.add(record.type, record);
  const answers = [...byType].map(
    ([type, own]) =>
      providers
        .get(type)
        ?.forecast?.(own, context)
        .catch(() => []) ?? [],
  );
  return (await Promise.all(answers)).flat();
}

/** Adds to a context the claims as they will be when the deletions begin. `records` include the dropped objects. */
export function afterApplies(
  context: ExpandContext,
  records: ThingRecord[],
  contents: Contents,
  { deletions }: Planned,
): ForecastContext {
  const { installation } = context;
  const recorded = new Map(records.map((record) => [record.key, record]));
  const kinds = new Map(deletions.keys.map((key, node) => [key, at(deletions.nodes, node).kind]));
  let claims: MultiMap<RecordedClaim> | undefined;
  const index = (): MultiMap<RecordedClaim> => {
    const all = new MultiMap<RecordedClaim>();
    for (const record of records) {
      const inside = contents.get(record.key) ?? contentsOf(record);
      for (const key of [
        record.key,
        ...inside.filter((inner) => kinds.get(inner) === undefined || kinds.has(record.key)),
      ]) {
        all.add(key, { key, installation, record });
      }
    }
    // A release that is new has no record yet.
    for (const [key, inside] of contents) {
      const record: ThingRecord = { key, name: key, type: '', edges: [], state: 'ready' };
      for (const inner of recorded.has(key) ? [] : inside) all.add(inner, { key: inner, installation, record });
    }
    return all;
  };
  return {
    ...context,
    recorded,
    async claims(keys, ownKey) {
      claims ??= index();
      const own = keys.flatMap((key) => claims?.at(key) ?? []).filter(({ record }) => record.key !== ownKey);
      const foreign = (await context.foreignClaims?.(keys)) ?? [];
      return [...own.map((claim) => describeClaim(claim, kinds.get(claim.record.key))), ...foreign];
    },
  };
}
