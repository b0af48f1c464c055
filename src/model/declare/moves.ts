import type { ExpandContext } from '../input/index.js';
import type { Declared } from './declared.js';

/**
 * Finds renames: items with `movedFrom`, and items with a new `id` at the same path. A provider that has its own
 * identities is left out, because its keys do not depend on the path and a new key is really a new thing.
 */
export function findMoves(things: Map<string, Declared>, { recorded }: ExpandContext): Map<string, string> {
  const orphanAt = new Map<string, string>();
  for (const { key, type, name } of recorded.values()) if (!things.has(key)) orphanAt.set(`${type} ${name}`, key);

  const moves = new Map<string, string>();
  const carryOver = ({ item }: Declared, paths: string[]): boolean => {
    const from = paths.map((path) => orphanAt.get(`${item.type} ${path}`)).find((key) => key && !moves.has(key));
    if (from) moves.set(from, item.key);
    return from !== undefined;
  };
  const arriving = [...things.values()].filter(
    ({ item, provider }) => orphanAt.size > 0 && !provider.expand && !provider.identity && !recorded.has(item.key),
  );
  // An explicit `movedFrom` wins over a match by path.
  const unmoved = arriving.filter((declared) => !carryOver(declared, declared.owners[0]?.movedFrom ?? []));
  for (const declared of unmoved) carryOver(declared, [declared.item.name]);
  return moves;
}
