import { existsSync } from 'node:fs';
import { counted } from '../model/core/index.js';
import type { Store } from '../store/index.js';
import {
  type Difference,
  moveStore,
  prune,
  readKeyIds,
  rebuildInventory,
  removeKeyIds,
  reseal,
  verifyInventory,
} from '../store/index.js';
import { homeFolder, setting } from '../support/index.js';
import { keyFile, readLocalKey } from '../worker/embedded/home.js';
import { configuredPostgres, openConfiguredStore } from '../worker/open-store.js';
import type { WorkerOptions } from '../worker/options.js';
import { retentionMs } from '../worker/retention.js';
import { EXIT, type Outcome, UsageError } from './outcome.js';
import { indent, type Line } from './render/text.js';

const ownKeyFile = (): string => keyFile(homeFolder());

/** Runs `work` on the workers' store, with the embedded stack's own key too where there is one. */
export async function withStore<T>(
  work: (store: Store) => Promise<T>,
  options: WorkerOptions = {},
  mayLackKeys = false,
): Promise<T> {
  const localKey = readLocalKey(homeFolder());
  const store = await openConfiguredStore({ localKey, ...options }, { mustExist: true, mayLackKeys });
  return work(store).finally(() => store.db.destroy());
}

const listed = (differences: Difference[]): Line[] =>
  indent(differences.map(({ installation, item, fault }) => `${installation}: ${item ?? 'its state'}: ${fault}`));

export const verify = (): Promise<Outcome> =>
  withStore(async ({ db, description }) => {
    const differences = await verifyInventory(db);
    const json = { store: description, differences };
    if (differences.length === 0) return { json, lines: [`The inventory in ${description} equals its log.`] };
    const heading = `The inventory in ${description} differs from its log:`;
    return {
      json,
      lines: [heading, ...listed(differences), 'Mend it with: coppice store rebuild'],
      status: EXIT.failed,
    };
  });

export const rebuild = (): Promise<Outcome> =>
  withStore(async (store) => {
    await store.write(rebuildInventory);
    return {
      json: { store: store.description },
      lines: [`Rebuilt the inventory in ${store.description} from its log.`],
    };
  });

export async function pruneNow({ olderThan }: { olderThan?: string }): Promise<Outcome> {
  const keptMs = retentionMs(olderThan, olderThan === undefined ? undefined : '--older-than');
  if (keptMs === undefined) throw new UsageError('Retention is off. Say what is old, as in --older-than 90d.');
  return withStore(async (store) => {
    const pruned = await prune(store, Date.now() - keptMs);
    const { events, runs, blobs } = pruned;
    const what = `${counted(events, 'event')}, ${counted(runs, 'run')} and ${counted(blobs, 'stored value')}`;
    return { json: { store: store.description, ...pruned }, lines: [`Removed ${what} from ${store.description}.`] };
  });
}

export async function resealAll(): Promise<Outcome> {
  if (!setting('COPPICE_ENCRYPTION_KEY')) {
    throw new UsageError('Set COPPICE_ENCRYPTION_KEY to the new key, a comma, and the keys in use so far.');
  }
  return withStore(async (store) => {
    const blobs = await reseal(store);
    const lines = [`Sealed ${counted(blobs, 'stored value')} in ${store.description} with the first key.`];
    return { json: { store: store.description, blobs }, lines };
  });
}

export const restored = (): Promise<Outcome> =>
  withStore(async (store) => {
    const { declareRestored } = await import('../activities/index.js');
    const installations = await declareRestored(store, 'a person said so');
    const lines = [
      `${counted(installations.length, 'installation')} in ${store.description} may be behind.`,
      'Apply the current file of each with --adopt. Its first deletions will need approval: before you give it,',
      'apply every installation that may have come to share those things since the backup.',
    ];
    return { json: { store: store.description, installations }, lines };
  });

export function forgetKey(id: string): Promise<Outcome> {
  const forget = async (store: Store): Promise<Outcome> => {
    const known = await readKeyIds(store.db);
    if (!known.includes(id)) {
      throw new UsageError(`The store has no key with this id. It has ${known.join(', ') || 'none'}.`);
    }
    if (store.blobs.keyring.ids.includes(id)) {
      throw new UsageError('This key is not lost. To retire it, run "coppice store reseal" with another key first.');
    }
    await store.write((tx) => removeKeyIds(tx, [id]));
    const lines = [
      `Workers now start without the key ${id}. What it sealed cannot be read, so those things cannot be deleted.`,
      'Remove them from the inventory with "coppice forget", and take over what you still declare with --adopt.',
    ];
    return { json: { store: store.description, key: id }, lines };
  };
  return withStore(forget, {}, true);
}

export async function move(): Promise<Outcome> {
  const to = await configuredPostgres({});
  if (!to) throw new UsageError('Set COPPICE_DATABASE_URL to the PostgreSQL database to move into.');
  const moveFrom = async (from: Store): Promise<Outcome> => {
    const rows = await moveStore(from, to);
    const what = `${counted(rows.items ?? 0, 'item')} and ${counted(rows.events ?? 0, 'event')}`;
    const keyAdvice = existsSync(ownKeyFile()) ? [`Workers need the key in ${ownKeyFile()} too.`] : [];
    return {
      json: { from: from.description, to: to.description, rows },
      lines: [`Moved ${what} to ${to.description}. Start the workers with this COPPICE_DATABASE_URL.`, ...keyAdvice],
    };
  };
  return withStore(moveFrom, { databaseUrl: '' }).finally(() => to.db.destroy());
}
