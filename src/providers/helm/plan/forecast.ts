import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { lossOf, objectName } from '../../../kube/index.js';
import { listNames, type ThingRecord } from '../../../model/core/index.js';
import type { Forecast, ForecastContext } from '../../contract/index.js';
import { exists, isMarked, readHistory } from '../release/history.js';
import { reach } from '../release/work.js';
import { notOwnedBy, type ReleaseFacts, type ReleaseHandle } from '../schema.js';
import { findCascade, findLiveUser, planRemoval } from '../uninstall/leaving.js';

/** Planning goes on without an answer, because the step checks again before it deletes. */
const PATIENCE_MS = 10_000;

/** Says of each release whether its uninstall will be held, and which of its objects contain data. */
export const forecast = (orphans: ThingRecord[], context: ForecastContext): Promise<Forecast[]> =>
  pLimit(8).map(orphans, (record) => forecastOne(record, context).catch(() => ({ key: record.key })));

async function forecastOne(
  { key, facts, handle: recorded, covers = [] }: ThingRecord,
  context: ForecastContext,
): Promise<Forecast> {
  const site = await reach(facts as ReleaseFacts, AbortSignal.timeout(PATIENCE_MS));
  const history = await readHistory(site);
  if (exists(history) && !isMarked(history)) return { key };
  const handle = (recorded ?? {}) as ReleaseHandle;
  const claims = (keys: string[]): ReturnType<ForecastContext['claims']> => context.claims(keys, key);
  const release = {
    ...site,
    installation: context.installation,
    handle,
    covers,
    notOwn: notOwnedBy(handle, context.undoing),
    claims,
  };
  const removal = await planRemoval(release, history);
  const { leaving, going } = removal;
  const search = { scope: randomUUID(), templatesOnly: true, beforeAppliesOf: context.installation };
  const held = removal.held ?? (await findLiveUser(release, removal, search));
  const cascade = held ? undefined : await findCascade(release, leaving, going);
  const precious = leaving.flatMap(({ ref }) => (lossOf(ref) ? `${objectName(ref)} and ${lossOf(ref)}` : []));
  return {
    key,
    held: cascade && 'held' in cascade ? cascade.held : held,
    losesData: listNames(precious, 20) || undefined,
  };
}
