import { at, type DeclaredThing, MultiMap, type ThingRecord } from '../../model/core/index.js';
import type { ExpandContext } from '../../model/input/index.js';
import { describeClaim } from '../../model/ownership/index.js';
import type { Planned } from '../../model/plan/index.js';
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

/** Adds to a context the claims as they will be when the deletions begin. */
export function afterApplies(
  context: ExpandContext,
  declared: DeclaredThing[],
  { deletions }: Planned,
): ForecastContext {
  const { installation, recorded } = context;
  const kinds = new Map(deletions.keys.map((key, node) => [key, at(deletions.nodes, node).kind]));
  const members = new Map(declared.flatMap((thing) => (thing.memberOf ? [[thing.key, thing]] : [])));
  return {
    ...context,
    async claims(keys, ownKey) {
      const own = keys.flatMap((key) => {
        const member = members.get(key);
        const record = recorded.get(key) ?? (member && { ...member, state: 'ready' as const });
        return record && key !== ownKey ? describeClaim({ key, installation, record }, kinds.get(key)) : [];
      });
      return [...own, ...((await context.foreignClaims?.(keys)) ?? [])];
    },
  };
}
