import { baseKeyOf, type ThingRecord } from '../../model/core/index.js';
import { withFound } from '../../model/ownership/index.js';
import type { Forecast, Hint } from '../../model/plan/index.js';
import type { Provider, Providers } from '../../providers/contract/index.js';
import { toDeclared } from './declaration.js';
import type { Prepared } from './goal.js';

/**
 * For `--purge`: makes orphans of what the deletions would leave, so that they are planned, guarded and held like all
 * others. Returns undefined if there is nothing to purge.
 */
export function withLeftovers(
  providers: Providers,
  { goal, snapshot, context }: Prepared,
  forecasts: Forecast[],
): Prepared | undefined {
  const found = new Map<string, ThingRecord>();
  const specs = new Map(goal.specs);
  const hints: Hint[] = [];
  for (const { key: from, leaves = [] } of forecasts) {
    const { memberOf, role } = context.recorded.get(from) ?? {};
    for (const { thing } of leaves) {
      if (!thing) continue;
      const { item, specText } = toDeclared(providers.get(thing.type) as Provider, thing, undefined, []);
      specs.set(item.spec as string, specText);
      // A rollback leaves in place what its run has adopted.
      const adoptedIn = snapshot.state.generation + 1;
      found.set(thing.key, withFound({ ...item, edges: thing.edges ?? [], state: 'ready', adoptedIn }, thing));
      hints.push({ from, to: thing.key, why: 'leaves it behind' });
      // A base deletes the Namespace that it has made, if that is empty.
      if (memberOf && !role)
        hints.push({ from: thing.key, to: baseKeyOf(memberOf), why: 'is in it', inferred: 'guess' });
    }
  }
  // A hook's object with a note stays by Coppice's own choice. A step still obeys a keep marker.
  for (const { onOrphan, note, ...record } of snapshot.records) {
    if (record.role === 'hook' && onOrphan === 'abandon' && note) found.set(record.key, record);
  }
  if (found.size === 0) return undefined;
  const recorded = new Map([...context.recorded, ...found]);
  return {
    goal: {
      ...goal,
      purge: false,
      specs,
      hints: [...goal.hints, ...hints],
      found: [...(goal.found ?? []), ...found.values()],
    },
    snapshot: { ...snapshot, records: [...recorded.values()] },
    context: { ...context, recorded },
  };
}
