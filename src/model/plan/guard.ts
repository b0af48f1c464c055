import type { Options } from '../input/index.js';

const MASS_DELETION_FROM = 5;

/** Returns why a plan needs `approve`, or undefined. `inventorySize` counts the things before the update. */
export function guardReason(
  deletions: number,
  inventorySize: number,
  options: Pick<Options, 'destroy' | 'allowMassDeletion' | 'maxDeletions'>,
): string | undefined {
  if (options.maxDeletions !== undefined && deletions > options.maxDeletions) {
    const items = deletions === 1 ? 'item' : 'items';
    return `it would delete ${deletions} ${items}, more than --max-deletions ${options.maxDeletions}`;
  }
  if (options.destroy || options.allowMassDeletion) return undefined;
  if (deletions < MASS_DELETION_FROM || deletions * 2 <= inventorySize) return undefined;
  return `it would delete ${deletions} of ${inventorySize} items, which is a mass deletion`;
}
