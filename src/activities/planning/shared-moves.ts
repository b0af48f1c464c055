import type { DeclaredThing, ThingRecord } from '../../model/core/index.js';
import { subjectOf } from '../../model/input/index.js';
import type { Store } from '../../store/index.js';
import { sharers } from '../../store/index.js';
import type { Declaration } from './declared.js';
import { sameThing } from './specs.js';

const isTwin = (a: DeclaredThing, b: DeclaredThing): boolean =>
  a.footprint ? a.footprint === b.footprint : sameThing(a, b);

/**
 * Other installations know a shared thing by its key. A record that left that key would leave them as the last to
 * claim the thing, and one that took it on would lose a different thing of its own. Changes the declaration's moves.
 */
export async function checkSharedMoves(
  store: Store,
  installation: string,
  { moves, things, problems }: Declaration,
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
