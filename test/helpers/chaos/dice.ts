import { createHash } from 'node:crypto';

/** Random choices that depend only on `seed`. */
export function createDice(seed) {
  let throws = 0;
  const next = () => createHash('sha256').update(`${seed} ${throws++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    chance: (probability) => next() < probability,
    between: (least, most) => least + next() * (most - least),
    pick: (list) => list[Math.floor(next() * list.length)],
  };
}
