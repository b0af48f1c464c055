// A rollback is a pass like any other, for an earlier declaration. `undoing` says what it must know besides that.

import type { DeclaredThing, ThingRecord } from '../core/index.js';

/** The updates that a rollback undoes. */
export interface Undone {
  /** The last generation whose adoptions stand. */
  adoptedUpTo: number;
  /** Maps the key that a record has now to the key that it had before these updates. */
  formerKeys: ReadonlyMap<string, string>;
}

export interface Undoing {
  /** An earlier declaration has no `movedFrom` for later renames, so it would delete what it has just applied. */
  moves: Map<string, string>;
  /** By key, why a record must not be deleted if it is an orphan. */
  abandoned: Map<string, string>;
}

export function undoing(
  declared: DeclaredThing[],
  present: ThingRecord[],
  { adoptedUpTo, formerKeys }: Undone,
): Undoing {
  const [wanted, recorded] = [declared, present].map((things) => new Set(things.map(({ key }) => key))) as [
    Set<string>,
    Set<string>,
  ];
  const moves = new Map(
    [...formerKeys].filter(
      ([now, before]) => recorded.has(now) && !wanted.has(now) && wanted.has(before) && !recorded.has(before),
    ),
  );
  const nameByFootprint = new Map(
    adoptedUpTo === Infinity ? [] : declared.map(({ footprint, name }) => [footprint, name]),
  );
  const abandoned = new Map<string, string>();
  for (const { key, adoptedIn = 0, footprint } of present) {
    const twin = footprint && !wanted.has(key) && nameByFootprint.get(footprint);
    if (adoptedIn > adoptedUpTo) abandoned.set(key, 'it was adopted by an update that is rolled back');
    else if (twin) abandoned.set(key, `deleting it would delete ${twin}`);
  }
  return { moves, abandoned };
}
