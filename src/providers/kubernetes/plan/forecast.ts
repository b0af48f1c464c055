import { setMaxListeners } from 'node:events';
import {
  abortable,
  connectTo,
  foresee,
  isVolume,
  kindName,
  lossOf,
  type Metadata,
  type ObjectFacts,
  type ObjectSpec,
  refOf,
  tiesOf,
} from '../../../kube/index.js';
import { at, baseKeyOf, groupBy, type MultiMap, type ThingRecord } from '../../../model/core/index.js';
import type { Ties } from '../../../model/plan/index.js';
import type { Forecast, ForecastContext } from '../../contract/index.js';
import { isPlainlyOurs, whyNotOurs } from '../ownership.js';

/** Planning goes on without an answer, because each step checks again before it deletes. */
const PATIENCE_MS = 40_000;

const refIn = ({ facts }: ThingRecord): ObjectFacts => facts as ObjectFacts;

const byCluster = (records: ThingRecord[]): MultiMap<ThingRecord> =>
  groupBy(records, (record) => record.facts && refIn(record).cluster);

/** All that can be said of an orphan without its cluster. */
const byKind = (record: ThingRecord): Forecast => ({
  key: record.key,
  losesData: lossOf(refIn(record)),
  keeping: isVolume(refIn(record)) ? 'idle' : undefined,
  hasData: isVolume(refIn(record)) || refIn(record).kind === 'StatefulSet',
});

/** Reads each cluster that has orphans, for their order, their holds and their outlook. */
export async function forecastObjects(orphans: ThingRecord[], context: ForecastContext): Promise<Forecast[]> {
  const applied = (await context.applied('kubernetes')) as ObjectSpec[];
  const answers = [...byCluster(orphans)].map(async ([cluster, own]): Promise<Forecast[]> => {
    if (context.offline) return own.map(byKind);
    const signal = AbortSignal.timeout(PATIENCE_MS);
    setMaxListeners(0, signal);
    const planned = applied.filter((spec) => spec.cluster === cluster).map((spec) => ({ ...spec, ref: refOf(spec) }));
    const records = new Map(own.map((record) => [record.key, record]));
    const question = {
      orphans: own.map((record) => ({
        ref: refIn(record),
        isCleanedUp: context.recorded.get(baseKeyOf(record.memberOf ?? ''))?.facts?.cleansUp === true,
        mayStay: record.facts?.created === true,
      })),
      since: context.since,
      planned,
      claims: (keys: string[]) => context.claims(keys, ''),
      async lastApplied(keys: string[]) {
        const specs = await context.specsOf(keys.flatMap((key) => context.recorded.get(key) ?? []));
        return (specs as ObjectSpec[]).map(({ object }) => object);
      },
      async whyNotOurs(key: string, live: Metadata) {
        const record = records.get(key) as ThingRecord;
        if (isPlainlyOurs(record, live)) return undefined;
        const [spec] = (await context.specsOf([record])) as ObjectSpec[];
        return whyNotOurs({ ...record, spec: spec as ObjectSpec, store: context.store }, live);
      },
      signal,
    };
    try {
      const connection = await connectTo(refIn(at(own, 0)), signal);
      return await abortable(foresee(connection, cluster, question), signal, 'the cluster');
    } catch (error) {
      if (context.since) throw error;
      const reason = `its cluster could not be read, so the plan has only the recorded order: ${(error as Error).message}`;
      return own.map((record, index) => ({
        ...byKind(record),
        risks: index === 0 ? [{ reason, isCertain: false }] : [],
      }));
    }
  });
  return withSecrets((await Promise.all(answers)).flat(), context.recorded);
}

/** An object's name ends in its kind, Namespace and name. Plain manifests have no item, and count as one. */
const itemOf = (record: ThingRecord): string =>
  record.memberOf ??
  record.name
    .split('/')
    .slice(0, refIn(record).namespace ? -3 : -2)
    .join('/');

/** Data is of no use without its passwords, so the Secrets that its item drops are retired with it. */
function withSecrets(forecasts: Forecast[], recorded: ForecastContext['recorded']): Forecast[] {
  const isSecret = ({ key }: Forecast): boolean => {
    const record = recorded.get(key);
    return record !== undefined && kindName(refIn(record)) === 'Secret';
  };
  if (!forecasts.some(isSecret)) return forecasts;
  const earlier = [...recorded.values()].filter((record) => record.retired && record.facts && isVolume(refIn(record)));
  const withData = forecasts.flatMap(({ key, hasData }) => (hasData && recorded.get(key)) || []);
  const items = new Set([...withData, ...earlier.filter(({ retired }) => !retired?.owner)].map(itemOf));
  return forecasts.map((forecast) =>
    isSecret(forecast) && items.has(itemOf(recorded.get(forecast.key) as ThingRecord))
      ? { ...forecast, keeping: forecast.keeping ?? 'idle' }
      : forecast,
  );
}

export async function tiesOfObjects(records: ThingRecord[]): Promise<Ties[]> {
  const answers = [...byCluster(records)].map(async ([cluster, own]) => {
    const connection = await connectTo(refIn(at(own, 0)), AbortSignal.timeout(PATIENCE_MS));
    return tiesOf(connection, cluster, own.map(refIn));
  });
  return Promise.all(answers);
}
