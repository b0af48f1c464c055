import pLimit from 'p-limit';
import { checkCascade, connectTo, isContainer, locate, lossOf, type ObjectFacts, whyKept } from '../../kube/index.js';
import type { ThingRecord } from '../../model/core/index.js';
import type { Forecast, ForecastContext } from '../contract/index.js';

/** Planning goes on without an answer, because the step checks again before it deletes. */
const PATIENCE_MS = 10_000;
const AT_ONCE = 4;

/** Marks the deletions that lose data, and finds the Namespaces and CRDs that their contents will hold. */
export function forecastObjects(orphans: ThingRecord[], context: ForecastContext): Promise<Forecast[]> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const precious = orphans.filter(({ facts }) => facts && lossOf(facts as ObjectFacts));
  return pLimit(AT_ONCE).map(precious, async (record) => ({
    key: record.key,
    losesData: lossOf(record.facts as ObjectFacts),
    held: await whyHeld(record, context, signal).catch(() => undefined),
  }));
}

async function whyHeld(
  { key, facts, uid }: ThingRecord,
  context: ForecastContext,
  signal: AbortSignal,
): Promise<string | undefined> {
  const ref = facts as ObjectFacts;
  if (!isContainer(ref)) return undefined;
  const connection = await connectTo(ref, signal);
  const live = (await locate(connection, ref, signal))?.live;
  if (!live || live.metadata.uid !== uid || live.metadata.deletionTimestamp || whyKept(ref, live.metadata))
    return undefined;
  const obstacle = await checkCascade(connection, ref, live, { claims: (keys) => context.claims(keys, key), signal });
  return obstacle && 'held' in obstacle ? obstacle.held : undefined;
}
