import { isShared } from './oracle.js';

const OWN_THINGS = 10;
// Installations must agree on what they share, so these never change.
const SHARED = {
  'shared-0': { version: '1', needs: ['shared-1'] },
  'shared-1': { version: '1', needs: [] },
  'shared-2': { version: '1', needs: ['shared-1'] },
};

export const thingsOf = (installation) => [
  ...Array.from({ length: OWN_THINGS }, (_, index) => `${installation}-${index}`),
  ...Object.keys(SHARED),
];

/** A random update of `last`. A thing needs only later ones of `things`, and gets a new version with new needs. */
export function nextGraph(dice, things, last, version) {
  const stays = dice.pick([0.2, 0.6, 0.6, 0.8]);
  const comes = stays < 0.5 ? 0.1 : 0.7;
  const graph = {};
  for (const thing of things.toReversed()) {
    if (!dice.chance(last[thing] ? stays : comes * (isShared(thing) ? 0.4 : 1))) continue;
    if (isShared(thing)) {
      for (const shared of [thing, ...SHARED[thing].needs]) graph[shared] = SHARED[shared];
    } else if (last[thing]?.needs.every((need) => graph[need]) && dice.chance(0.7)) {
      graph[thing] = last[thing];
    } else {
      graph[thing] = { version, needs: Object.keys(graph).filter(() => dice.chance(0.3)) };
    }
  }
  return graph;
}

/** The installation's file. A thing always has the same type: a third are commands, the others quick. */
export const fileOf = (journal, name, graph) => ({
  name,
  items: Object.entries(graph).map(([thing, declared]) => ({
    ...journal.item(Number(thing.at(-1)) % 3 === 0 ? 'command' : 'quick', thing, declared),
    id: isShared(thing) ? thing : undefined,
  })),
});
