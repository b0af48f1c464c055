import { GROUP, holds, MultiMap, type ThingRecord } from '../../model/core/index.js';
import {
  type Claims,
  type Db,
  readInheritedRecords,
  readRecords,
  type Store,
  setInherited,
} from '../../store/index.js';

interface Giver {
  store: Store;
  installation: string;
}

/** Copies the dependencies of released things into the installations that still share those things, where they are held. */
export async function passOnNeeds(giver: Giver, tx: Db, released: ThingRecord[], shared: Claims): Promise<void> {
  const heirs = new MultiMap<ThingRecord>();
  for (const record of released) {
    for (const { installation } of shared.at(record.key)) heirs.add(installation, record);
  }
  for (const [heir, things] of heirs) await passOn(giver, tx, heir, await needsOf(tx, giver.installation, things));
}

interface Need {
  record: ThingRecord;
  by: Set<string>;
}

/** Returns the direct and indirect dependencies of the things, each with the keys of its direct dependants. */
async function needsOf(tx: Db, installation: string, things: ThingRecord[]): Promise<Map<string, Need>> {
  // An inherited record has no edge that leads to it. It lists its dependants in `neededBy`.
  const inheritedBy = new MultiMap<string>();
  for (const { key, neededBy = [] } of await readInheritedRecords(tx, installation)) {
    for (const needer of neededBy) inheritedBy.add(needer, key);
  }

  const needs = new Map<string, Need>();
  for (let level = things; level.length > 0; ) {
    const links = level.flatMap(({ key, edges }) =>
      [...edges.filter(holds).map(({ to }) => to), ...inheritedBy.at(key)].map((to) => ({ from: key, to })),
    );
    const unseen = links.map(({ to }) => to).filter((key) => !needs.has(key));
    level = [...(await readRecords(tx, installation, unseen)).values()].filter(({ state }) => state !== 'deleting');
    for (const record of level) needs.set(record.key, { record, by: new Set() });
    for (const { from, to } of links) needs.get(to)?.by.add(from);
  }
  return needs;
}

async function passOn({ store, installation }: Giver, tx: Db, heir: string, needs: Map<string, Need>): Promise<void> {
  const theirs = await readRecords(tx, heir, [...needs.keys()]);
  const put = [...needs].flatMap(([key, { record, by }]): ThingRecord[] => {
    const had = theirs.get(key);
    const neededBy = [...new Set([...(had?.neededBy ?? []), ...by])];
    if (had) return neededBy.length === had.neededBy?.length ? [] : [{ ...had, neededBy }];
    // `protect` becomes `abandon`, because the receiving installation has no declaration in which to lift it.
    const onOrphan = record.onOrphan === 'protect' ? 'abandon' : record.onOrphan;
    const name = record.neededBy ? record.name : `${installation}:${record.name}`;
    return [{ ...record, name, onOrphan, neededBy, adoptedIn: undefined }];
  });
  if (put.length === 0) return;
  await store.append(tx, {
    type: 'items.inherited',
    installation: heir,
    items: put.filter(({ type }) => type !== GROUP).map(({ name }) => name),
    reason: `shared items need them, and the installation ${installation} has let go of those`,
    change: { put },
  });
  await setInherited(tx, heir, true);
}
