import type { ThingRecord } from '../model/core/index.js';
import type { InstallationState, InventoryChange } from '../model/run/index.js';
import { canonicalJson } from '../support/index.js';
import { NEW_INSTALLATION, readSnapshot, readState } from './inventory.js';
import type { Db } from './tables.js';

const EVENTS_A_PAGE = 100;

export interface Replayed {
  state?: InstallationState;
  /** The number of the last event that changed the inventory. */
  version: number;
  records: Map<string, ThingRecord>;
}

/** Yields the log's changes to the inventory, oldest first. It takes no lock, so runs can go on meanwhile. */
export async function* changesInLog(
  db: Db,
  { installation, after = 0 }: { installation?: string; after?: number },
): AsyncGenerator<{ seq: number; installation: string; change: InventoryChange }> {
  for (let last = after; ; ) {
    const page = await db
      .selectFrom('events')
      .select(['seq', 'installation', 'change'])
      .$if(installation !== undefined, (query) => query.where('installation', '=', installation as string))
      .where('seq', '>', last)
      .where('change', 'is not', null)
      .orderBy('seq')
      .limit(EVENTS_A_PAGE)
      .execute();
    if (page.length === 0) return;
    for (const event of page) {
      yield { ...event, change: JSON.parse(event.change as string) };
      last = event.seq;
    }
  }
}

/** The number of the newest event, or 0. */
export async function newestEvent(db: Db): Promise<number> {
  return (await db.selectFrom('events').select('seq').orderBy('seq', 'desc').limit(1).executeTakeFirst())?.seq ?? 0;
}

/** Derives an installation's inventory from the log, up to and including the event `upTo`. */
export async function replay(db: Db, installation: string, upTo = Number.POSITIVE_INFINITY): Promise<Replayed> {
  const replayed: Replayed = { version: 0, records: new Map() };
  const { records } = replayed;
  for await (const { seq, change } of changesInLog(db, { installation })) {
    if (seq > upTo) break;
    for (const key of change.drop ?? []) records.delete(key);
    for (const record of change.put ?? []) records.set(record.key, record);
    for (const key of change.deleting ?? []) {
      const record = records.get(key);
      if (record) record.state = 'deleting';
    }
    replayed.state = change.state ?? replayed.state;
    replayed.version = seq;
  }
  return replayed;
}

export interface Difference {
  installation: string;
  /** Undefined if the difference is in the installation's own state, and not in an item. */
  item?: string;
  fault: 'missing from the inventory' | 'not in the log' | 'differs from the log';
}

/** Returns the differences between the stored inventory and the one that the log gives. */
export async function verifyInventory(db: Db): Promise<Difference[]> {
  const names = await db
    .selectFrom('events')
    .select('installation')
    .union(db.selectFrom('items').select('installation'))
    .union(db.selectFrom('installations').select('name as installation'))
    .execute();
  const differences: Difference[][] = [];
  for (const name of names.map((row) => row.installation).sort()) differences.push(await differencesOf(db, name));
  return differences.flat();
}

async function differencesOf(db: Db, installation: string): Promise<Difference[]> {
  const stored = await readSnapshot(db, installation);
  const { state = NEW_INSTALLATION, version, records } = await replay(db, installation);
  // A run has changed the inventory between the two reads, so they cannot be compared.
  if ((await readState(db, installation)).version !== stored.version) return differencesOf(db, installation);

  const differences: Difference[] = [];
  if (version !== stored.version || canonicalJson(state) !== canonicalJson(stored.state)) {
    differences.push({ installation, fault: 'differs from the log' });
  }
  for (const record of stored.records) {
    const logged = records.get(record.key);
    records.delete(record.key);
    if (canonicalJson(logged) === canonicalJson(record)) continue;
    differences.push({ installation, item: record.name, fault: logged ? 'differs from the log' : 'not in the log' });
  }
  for (const { name } of records.values()) {
    differences.push({ installation, item: name, fault: 'missing from the inventory' });
  }
  return differences;
}
