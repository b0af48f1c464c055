import { existsSync } from 'node:fs';
import { counted } from '../../model/core/index.js';
import {
  BULK,
  ClusterDatabase,
  type Database,
  type Difference,
  IN_TRANSIT_MS,
  moveStore,
  prune,
  readKeyIds,
  rebuildInventory,
  removeKeyIds,
  reseal,
  type Store,
  tidy,
  verifyInventory,
} from '../../store/index.js';
import {
  homeFolder,
  isSqliteFileOpen,
  Keyring,
  poll,
  setting,
  shrinkSqliteFile,
  stateNamespace,
  storeFile,
} from '../../support/index.js';
import {
  configuredPlace,
  keyFile,
  openConfiguredStore,
  openDatabase,
  readLocalKey,
  retentionMs,
  type StoreKind,
} from '../../worker/internal.js';
import { type CommandResult, EXIT, UsageError } from '../outcome.js';
import { indent, type Line } from '../render/text.js';
import { onNotice } from '../terminal.js';

/** An idle background stack exits within this time. */
const STACK_EXIT_MS = 6000;
const POLL_MS = 200;

const ownKeyFile = (): string => keyFile(homeFolder());

interface StoreUse {
  place?: StoreKind;
  /** The work only reads, and so needs no turn in a cluster. */
  looks?: boolean;
  mayLackKeys?: boolean;
}

/** Runs `work` on the workers' store, with the embedded stack's own key too if there is one. */
export async function withStore<T>(work: (store: Store) => Promise<T>, use: StoreUse = {}): Promise<T> {
  const { place = configuredPlace(), looks, mayLackKeys } = use;
  const options = { localKey: readLocalKey(homeFolder()) };
  return using(await openDatabase(place, {}, true), looks, async (database) =>
    work(await openConfiguredStore(options, { database, mustExist: true, mayLackKeys })),
  );
}

async function using<T>(
  database: Database,
  looks: boolean | undefined,
  work: (database: Database) => Promise<T>,
): Promise<T> {
  const cluster = database instanceof ClusterDatabase && !looks ? database : undefined;
  try {
    await cluster?.takeTurn({ onNotice });
    return await work(database);
  } finally {
    await cluster?.endTurn();
    await database.db.destroy();
  }
}

const listed = (differences: Difference[]): Line[] =>
  indent(differences.map(({ installation, item, fault }) => `${installation}: ${item ?? 'its state'}: ${fault}`));

export const verify = (): Promise<CommandResult> =>
  withStore(
    async ({ db, description }) => {
      const differences = await verifyInventory(db);
      const json = { store: description, differences };
      if (differences.length === 0) return { json, lines: [`The inventory in ${description} equals its log.`] };
      const heading = `The inventory in ${description} differs from its log:`;
      return {
        json,
        lines: [heading, ...listed(differences), 'Mend it with: coppice store rebuild'],
        status: EXIT.failed,
      };
    },
    { looks: true },
  );

export const rebuild = (): Promise<CommandResult> =>
  withStore(async (store) => {
    await store.write(rebuildInventory, BULK);
    return {
      json: { store: store.description },
      lines: [`Rebuilt the inventory in ${store.description} from its log.`],
    };
  });

export async function pruneNow({ olderThan }: { olderThan?: string }): Promise<CommandResult> {
  const keptMs = retentionMs(olderThan, olderThan === undefined ? undefined : '--older-than');
  if (keptMs === undefined) throw new UsageError('Retention is off. Say what is old, as in --older-than 90d.');
  const wantsRecent = keptMs < IN_TRANSIT_MS;
  const settledAt =
    configuredPlace() === 'home' ? await whenUnused(storeFile(), wantsRecent ? STACK_EXIT_MS : 0) : undefined;
  return withStore(async (store) => {
    const [before, hasTurn] = [Date.now() - keptMs, store.access() === 'exclusive'];
    const pruned = await (hasTurn ? tidy(store, before) : prune(store, before, { settledAt }));
    if (settledAt) await shrinkSqliteFile(storeFile());
    const { events, runs, blobs } = pruned;
    const what = `${counted(events, 'event')}, ${counted(runs, 'run')} and ${counted(blobs, 'stored value')}`;
    const lines = [`Removed ${what} from ${store.description}.`];
    if (wantsRecent && !hasTurn && !settledAt)
      lines.push('The runs and stored values of the last day stay, since a worker may be using them.');
    return { json: { store: store.description, ...pruned }, lines };
  });
}

/** Returns a time at which no worker had the file open, or undefined if none comes soon enough. */
async function whenUnused(file: string, patienceMs: number): Promise<number | undefined> {
  if (!existsSync(file)) return undefined;
  const unusedAt = async (now = Date.now()): Promise<number | false> => !(await isSqliteFileOpen(file)) && now;
  return poll(unusedAt, { everyMs: POLL_MS, patienceMs });
}

export async function resealAll(): Promise<CommandResult> {
  if (!setting('COPPICE_ENCRYPTION_KEY')) {
    throw new UsageError('Set COPPICE_ENCRYPTION_KEY to the new key, a comma, and the keys in use so far.');
  }
  return withStore(async (store) => {
    const blobs = await reseal(store);
    const lines = [`Sealed ${counted(blobs, 'stored value')} in ${store.description} with the first key.`];
    return { json: { store: store.description, blobs }, lines };
  });
}

export const restored = (): Promise<CommandResult> =>
  withStore(async (store) => {
    const { declareRestored } = await import('../../activities/index.js');
    const installations = await declareRestored(store, 'a person said so');
    const lines = [
      `${counted(installations.length, 'installation')} in ${store.description} may be behind.`,
      'Apply the current file of each with --adopt. Its first deletions will need approval: before you give it,',
      'apply every installation that may have come to share those things since the backup.',
    ];
    return { json: { store: store.description, installations }, lines };
  });

export function forgetKey(id: string): Promise<CommandResult> {
  const forget = async (store: Store): Promise<CommandResult> => {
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
  return withStore(forget, { mayLackKeys: true });
}

const NEXT_STEP: Record<StoreKind, string> = {
  home: 'Unset COPPICE_STATE_NAMESPACE and COPPICE_DATABASE_URL to use it.',
  cluster: 'Give every job this COPPICE_STATE_NAMESPACE, and no COPPICE_DATABASE_URL.',
  postgres: 'Start the workers with this COPPICE_DATABASE_URL.',
};

export async function move(flags: { from?: StoreKind; to?: StoreKind }): Promise<CommandResult> {
  const variables = { postgres: setting('COPPICE_DATABASE_URL'), cluster: stateNamespace() };
  const named = (['postgres', 'cluster'] as const).filter((place) => variables[place]);
  const to = flags.to ?? named.find((place) => place !== flags.from) ?? (flags.from && 'home');
  const from = flags.from ?? named.find((place) => place !== to) ?? 'home';
  if (!to || from === to || [from, to].some((place) => place !== 'home' && !variables[place])) {
    throw new UsageError(
      'Set COPPICE_DATABASE_URL or COPPICE_STATE_NAMESPACE to the place to move into. ' +
        'To move out of that place, add --to home.',
    );
  }
  // No runner has the home's own key, so in a cluster the store is sealed with the shared key or with none.
  const keyring = to === 'cluster' ? new Keyring(setting('COPPICE_ENCRYPTION_KEY')) : undefined;
  const moveInto = async (source: Store, target: Database): Promise<CommandResult> => {
    const rows = await moveStore(source, target, keyring);
    if (to === 'cluster') await target.compact();
    const what = `${counted(rows.items ?? 0, 'item')} and ${counted(rows.events ?? 0, 'event')}`;
    const needsKey = from === 'home' && to === 'postgres' && existsSync(ownKeyFile());
    return {
      json: { from: source.description, to: target.description, rows },
      lines: [
        `Moved ${what} to ${target.description}. ${NEXT_STEP[to]}`,
        ...(needsKey ? [`Workers need the key in ${ownKeyFile()} too.`] : []),
      ],
    };
  };
  const moveFrom = async (source: Store): Promise<CommandResult> =>
    using(await openDatabase(to), false, (target) => moveInto(source, target));
  return withStore(moveFrom, { place: from });
}
