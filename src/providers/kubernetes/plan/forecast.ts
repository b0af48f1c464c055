import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import {
  abortable,
  checkCascade,
  connectTo,
  isContainer,
  kindName,
  locate,
  lossOf,
  mayBeInUse,
  type ObjectFacts,
  referredToBeside,
  whyInUse,
  whyKept,
} from '../../../kube/index.js';
import { at, MultiMap, type ThingRecord } from '../../../model/core/index.js';
import type { Claim } from '../../../model/input/index.js';
import type { Forecast, ForecastContext } from '../../contract/index.js';

/** Planning goes on without an answer, because the step checks again before it deletes. */
const PATIENCE_MS = 10_000;
const AT_ONCE = 4;

/** Marks the deletions that lose data, and finds the orphans that their contents or a live user will hold. */
export async function forecastObjects(orphans: ThingRecord[], context: ForecastContext): Promise<Forecast[]> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const scope = randomUUID();
  const notable = orphans.filter(({ facts }) => facts && [lossOf, mayBeInUse].some((is) => is(facts as ObjectFacts)));
  const places = new MultiMap<ThingRecord>();
  for (const record of notable) {
    const ref = record.facts as ObjectFacts;
    places.add(`${ref.cluster} ${ref.context} ${kindName(ref)}/${ref.namespace}`, record);
  }
  // Each place goes on by itself, so that one that does not answer costs only its own forecasts.
  const [listing, looking] = [pLimit(AT_ONCE), pLimit(AT_ONCE)];
  const holds = new Map<string, string | undefined>();
  const findHolds = async (place: ThingRecord[]): Promise<void> => {
    const doubtful = await listing(() => mayBeHeld(place, scope, signal)).catch(() => []);
    await looking.map(doubtful, async (record) => {
      holds.set(record.key, await whyHeld(record, context, scope, signal).catch(() => undefined));
    });
  };
  await Promise.all([...places.values()].map(findHolds));
  return notable
    .map(({ key, facts }) => ({ key, losesData: lossOf(facts as ObjectFacts), held: holds.get(key) }))
    .filter(({ losesData, held }) => losesData || held);
}

/** Of orphans that share one kind and Namespace, returns those that need a closer look. */
async function mayBeHeld(orphans: ThingRecord[], scope: string, signal: AbortSignal): Promise<ThingRecord[]> {
  const first = at(orphans, 0).facts as ObjectFacts;
  if (isContainer(first)) return orphans;
  signal.throwIfAborted();
  const connection = await connectTo(first, signal);
  const isReferredTo = await abortable(referredToBeside(connection, first, scope), signal, 'the cluster');
  return orphans.filter(({ facts }) => isReferredTo(facts as ObjectFacts));
}

async function whyHeld(
  { key, facts, uid }: ThingRecord,
  context: ForecastContext,
  scope: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const ref = facts as ObjectFacts;
  signal.throwIfAborted();
  const connection = await connectTo(ref, signal);
  const claims = (keys: string[]): Promise<Claim[]> => context.claims(keys, key);
  const search = { scope, claims, beforeAppliesOf: context.installation, templatesOnly: true, signal };
  const used = await abortable(whyInUse(connection, ref, search), signal, 'the cluster');
  if (!used && !isContainer(ref)) return undefined;
  const live = (await locate(connection, ref, signal))?.live;
  if (!live || live.metadata.uid !== uid || live.metadata.deletionTimestamp || whyKept(ref, live.metadata))
    return undefined;
  if (used) return used;
  const obstacle = await checkCascade(connection, ref, live, { claims, signal });
  return obstacle && 'held' in obstacle ? obstacle.held : undefined;
}
