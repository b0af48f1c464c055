import type { DeclaredThing, ThingRecord } from '../../model/core/index.js';
import { subjectOf } from '../../model/input/index.js';
import { sameThing } from '../../model/ownership/index.js';
import { type Store, sharers } from '../../store/index.js';
import type { NewGraph } from './declared.js';

const isTwin = (a: DeclaredThing, b: DeclaredThing): boolean =>
  a.footprint ? a.footprint === b.footprint : sameThing(a, b);

/**
 * Checks renames that involve a shared key, and edits the declaration's moves and problems. Renaming a shared thing is
 * refused: the other installations would look like its only owners, and could delete it. A new `id` with a different
 * spec is not treated as a rename, since the old thing would then never be deleted.
 */
export async function checkSharedMoves(
  store: Store,
  installation: string,
  { moves, things, problems }: NewGraph,
  recorded: ReadonlyMap<string, ThingRecord>,
): Promise<void> {
  const shared = await sharers(store.db, installation, [...moves].flat());
  for (const [from, to] of moves) {
    const [record, declared] = [recorded.get(from), things.get(to)];
    if (!record || !declared || !(shared.has(from) || shared.has(to))) continue;
    const { item, thing } = declared;
    const [claim] = shared.at(from);
    if (record.name === item.name && !isTwin(record, item)) moves.delete(from);
    else if (claim) {
      const fault = `the installation ${claim.installation} knows it by its present path or id, as ${claim.record.name}`;
      const advice = 'keep those until that installation has let go of it';
      problems.push({ message: `${subjectOf(item.name)}: ${fault}; ${advice}`, at: thing.at && [thing.at] });
    }
  }
}
