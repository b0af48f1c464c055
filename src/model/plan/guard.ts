import { GROUP, headsOf, type ThingRecord } from '../core/index.js';
import type { Options } from '../input/index.js';

const MASS_DELETION_FROM = 5;

/** How many things a plan deletes, and of how many that were there before. */
export interface DeletionCount {
  deletions: number;
  of: number;
}

/**
 * Counts a plan's deletions in two ways, since either can be a mass deletion. The first counts all of them, with each
 * release that drops objects opened up into its objects. The second counts a release as one and leaves dropped objects out.
 */
export function deletionCounts(deleting: ThingRecord[], inventory: ThingRecord[]): [DeletionCount, DeletionCount] {
  const things = inventory.filter(({ type }) => type !== GROUP);
  const heads = headsOf(deleting);
  const dropped = deleting.filter(({ key, memberOf }) => memberOf && !heads.has(key));
  const dropping = new Set(dropped.map(({ memberOf }) => memberOf));
  const opened = things.filter(({ key, memberOf, role }) =>
    memberOf ? dropping.has(memberOf) && !role : !dropping.has(key),
  );
  const items = (records: ThingRecord[]): number => new Set(records.map(({ key, memberOf = key }) => memberOf)).size;
  const whole = items(deleting.filter(({ key, memberOf }) => !memberOf || heads.has(key)));
  return [
    { deletions: whole + dropped.length, of: Math.max(opened.length, whole + dropped.length) },
    { deletions: whole, of: items(things) },
  ];
}

/** Returns why a plan needs `approve`, or undefined. `inventorySize` counts the things before the update. */
export function guardReason(
  deletions: number,
  inventorySize: number,
  options: Partial<Pick<Options, 'destroy' | 'allowMassDeletion' | 'maxDeletions'>>,
): string | undefined {
  if (options.maxDeletions !== undefined && deletions > options.maxDeletions) {
    const items = deletions === 1 ? 'item' : 'items';
    return `it would delete ${deletions} ${items}, more than --max-deletions ${options.maxDeletions}`;
  }
  if (options.destroy || options.allowMassDeletion) return undefined;
  if (deletions < MASS_DELETION_FROM || deletions * 2 <= inventorySize) return undefined;
  return `it would delete ${deletions} of ${inventorySize} items, which is a mass deletion`;
}
