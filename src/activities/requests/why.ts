import { type Explained, GROUP, MultiMap, pickByName, type ThingRecord } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import type { Request, WhyView } from '../../model/run/index.js';
import { readSnapshot } from '../../store/index.js';
import { contextFor } from '../planning/context.js';
import type { Runtime } from '../runtime.js';
import { refuse, unknownInstallation } from './refused.js';

type Tie = { key: string; reason: string };

/** What a thing needs, what needs it and what it would take along: by the recorded edges, and by what is there now. */
export async function why({ store, providers }: Runtime, { installation, thing }: Request<'why'>): Promise<WhyView> {
  const { state, records } = await readSnapshot(store.db, installation);
  if (!state.exists) throw unknownInstallation(installation);
  const real = records.filter(({ type }) => type !== GROUP);
  const { picked: named } = pickByName(real, ({ name }) => name, [thing]);
  // An object may be named without the item that it is in.
  const picked = named.length > 0 ? named : real.filter(({ name }) => name.endsWith(`/${thing}`));
  if (picked.length === 0)
    throw refuse(`${installation} has no item ${quote(thing)}; "coppice graph" shows those it has`);

  const context = contextFor(store, installation, records);
  const answers = [...new Set(picked.map(({ type }) => type))].map(async (type) => {
    const own = picked.filter((record) => record.type === type);
    return (
      (await providers
        .get(type)
        ?.ties?.(own, context)
        .catch((error: Error) => Promise.reject(refuse(error.message)))) ?? []
    );
  });
  const live = (await Promise.all(answers)).flat();

  const [forward, backward] = [new MultiMap<Tie>(), new MultiMap<Tie>()];
  for (const { key, edges } of records) {
    for (const { to, why: reason = 'depends on it' } of edges.filter(({ only }) => only !== 'apply')) {
      forward.add(key, { key: to, reason });
      backward.add(to, { key, reason });
    }
  }
  const inside = new Set(picked.map(({ key }) => key));
  const listed = (seen: (Tie & { item: string })[], edges?: MultiMap<Tie>): Explained[] => {
    const known = new Set(seen.map(({ key }) => key));
    const recorded = edges ? neighbours(picked, edges, context.recorded).filter(({ key }) => !known.has(key)) : [];
    const all = [...seen, ...recorded]
      .filter(({ key }) => !inside.has(key))
      .map(({ key, item, reason }) => ({ item: context.recorded.get(key)?.name ?? item, reason }));
    return [...new Map(all.map((each) => [`${each.item} ${each.reason}`, each])).values()];
  };
  return {
    needs: listed(
      live.flatMap(({ needs }) => needs),
      forward,
    ),
    neededBy: listed(
      live.flatMap(({ neededBy }) => neededBy),
      backward,
    ),
    takes: listed(live.flatMap(({ takes }) => takes)),
  };
}

/** The recorded things one edge away. A group stands for what lies behind it. */
function neighbours(
  from: ThingRecord[],
  edges: MultiMap<Tie>,
  recorded: ReadonlyMap<string, ThingRecord>,
): (Tie & { item: string })[] {
  const ties = from.flatMap(({ key }) => edges.at(key));
  const passed = new Set<string>();
  for (const { key, reason } of ties) {
    if (recorded.get(key)?.type !== GROUP || passed.has(key)) continue;
    passed.add(key);
    for (const next of edges.at(key)) ties.push({ key: next.key, reason });
  }
  return ties.flatMap((tie) => {
    const record = recorded.get(tie.key);
    return record && record.type !== GROUP ? { ...tie, item: record.name } : [];
  });
}
