import type { ThingRecord } from '../../model/core/index.js';
import type { ExpandContext } from '../../model/input/index.js';
import { describeClaim } from '../../model/ownership/index.js';
import { coverers, type Store, sharers } from '../../store/index.js';
import { specsOf } from './specs.js';

/** What providers may ask about an installation while it is planned. */
export function contextFor(
  store: Store,
  installation: string,
  records: ThingRecord[],
  { namespace, context, scope, defaults, createNamespace, earlierChart }: Partial<ExpandContext> = {},
): ExpandContext {
  return {
    installation,
    namespace,
    context,
    scope,
    defaults,
    createNamespace,
    offline: false,
    recorded: new Map(records.map((record) => [record.key, record])),
    specsOf: (wanted) => specsOf(store, wanted),
    earlierChart,
    async foreignClaims(keys) {
      const found = [await sharers(store.db, installation, keys), await coverers(store.db, keys)];
      return found
        .flatMap((claims) => [...claims.values()].flat())
        .filter((claim) => claim.installation !== installation)
        .map((claim) => describeClaim(claim));
    },
  };
}
