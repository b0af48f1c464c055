import { at, type DeclaredThing, groupBy, type Json, type ThingRecord } from '../../model/core/index.js';
import type { ExpandContext } from '../../model/input/index.js';
import { describeClaim } from '../../model/ownership/index.js';
import { type Goal, type Hint, isWrite, outlookOf, type Planned } from '../../model/plan/index.js';
import type { RunReport } from '../../model/run/index.js';
import type { Forecast, ForecastContext, Providers } from '../../providers/contract/index.js';
import type { Store } from '../../store/index.js';
import { specsOf } from './specs.js';

/** Asks the providers what deleting these orphans would do. In a plan, one that fails makes the outlook unknown. */
export async function forecast(
  providers: Providers,
  orphans: ThingRecord[],
  context: ForecastContext,
): Promise<Forecast[]> {
  const byType = groupBy(orphans, ({ type }) => type);
  const answers = [...byType].map(
    ([type, own]) =>
      providers
        .get(type)
        ?.forecast?.(own, context)
        .catch((error: unknown) => (context.since ? Promise.reject(error) : [])) ?? [],
  );
  return (await Promise.all(answers)).flat();
}

/** The forecasts' hints, without those that only repeat a recorded edge. */
export function newHints(forecasts: Forecast[], recorded: ReadonlyMap<string, ThingRecord>): Hint[] {
  const isRecorded = ({ from, to, inferred }: Hint): boolean =>
    (recorded.get(from)?.edges ?? []).some(
      (edge) =>
        edge.to === to &&
        edge.only !== 'apply' &&
        (inferred === 'guess' || !edge.inferred || edge.inferred === inferred),
    );
  return forecasts.flatMap(({ hints = [] }) => hints.filter((hint) => !isRecorded(hint)));
}

/** Loads the specs that a plan creates or updates. */
export function appliedBy(store: Store, { items, specOf }: Goal, { applies }: Planned): ForecastContext['applied'] {
  return async (type) => {
    const written = applies.items.filter((_, node) => isWrite(applies.actions[node])).map((place) => at(items, place));
    const own = written.filter((item) => item.type === type);
    const known = own.map(({ key }) => specOf?.(key) as Json | undefined);
    const missing = own.filter((_, index) => known[index] === undefined);
    return [...known.filter((spec) => spec !== undefined), ...(await specsOf(store, missing))];
  };
}

/** Adds what the forecasts say of the orphans that the plan expects to delete. */
export function withForecasts(
  report: RunReport,
  forecasts: Forecast[],
  deleting: ThingRecord[],
  { deletions }: Planned,
): RunReport {
  const names = new Map(deleting.map(({ key, name }) => [key, name]));
  const own = forecasts.filter(({ key }) => names.has(key));
  const leaves = [...(report.leaves ?? []), ...own.flatMap(({ leaves = [] }) => leaves)];
  return {
    ...report,
    losesData: own.flatMap(({ key, losesData }) =>
      losesData ? { item: names.get(key) as string, reason: losesData } : [],
    ),
    leaves: [...new Map(leaves.map(({ item, reason }) => [item, { item, reason }])).values()],
    notes: [...new Set([...report.notes, ...own.flatMap(({ notes = [] }) => notes)])],
    outlook: outlookOf(deleting, forecasts, deletions),
  };
}

/** Adds to a context the claims as they will be when the deletions begin. */
export function afterApplies(
  context: ExpandContext,
  declared: DeclaredThing[],
  { deletions }: Planned,
): Omit<ForecastContext, 'applied'> {
  const { installation, recorded } = context;
  const kinds = new Map(deletions.keys.map((key, node) => [key, at(deletions.nodes, node).kind]));
  let things: Map<string, DeclaredThing> | undefined;
  return {
    ...context,
    async claims(keys, ownKey) {
      const own = keys.flatMap((key) => {
        things ??= new Map(declared.map((thing) => [thing.key, thing]));
        const thing = things.get(key);
        const record = recorded.get(key) ?? (thing && { ...thing, state: 'ready' as const });
        return record && key !== ownKey ? describeClaim({ key, installation, record }, kinds.get(key)) : [];
      });
      return [...own, ...((await context.foreignClaims?.(keys)) ?? [])];
    },
  };
}
