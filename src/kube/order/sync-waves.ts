import { groupBy, MultiMap } from '../../model/core/index.js';
import type { InputObject } from '../objects/declared.js';
import { definedBy } from '../objects/definition.js';
import { isContainer, isCrd } from '../objects/kinds.js';
import { kindName, objectName } from '../objects/object.js';
import { annotationsOf } from '../objects/paths.js';
import type { Link, Ordering } from './ordering.js';

export const SYNC_WAVE = 'argocd.argoproj.io/sync-wave';

const integerIn = (value: unknown): number | undefined => (/^[+-]?\d+$/.test(`${value}`) ? Number(value) : undefined);

const hasWave = ({ object }: InputObject): boolean => SYNC_WAVE in annotationsOf(object);

/**
 * Adds the edges for Argo CD's sync waves. An item corresponds to an Application, so waves are binding within an item.
 * Between items they are only a guess about the order of deletion.
 */
export function linkSyncWaves(objects: InputObject[], ordering: Ordering): void {
  const waved = new Set(objects.filter(hasWave).map(({ item }) => item));
  const members = objects.filter(({ item }) => waved.has(item));
  const waves = wavesOf(members, ordering);
  const byItem = groupBy(members, ({ item = '' }) => item);
  for (const [item, own] of byItem) chain(own, waves, item && ` of ${item}`, { optional: true }, ordering);
  if (waved.size > 1) chain(members, waves, '', { inferred: 'guess', only: 'delete' }, ordering);
}

/** As in Argo CD, a Namespace or a CRD moves forward to the first wave that needs it. */
function wavesOf(objects: InputObject[], ordering: Ordering): Map<string, number> {
  const waves = new Map<string, number>();
  const firstNeeded = new Map<string, number>();
  for (const declared of objects) {
    const annotations = annotationsOf(declared.object);
    const stated = integerIn(annotations[SYNC_WAVE]);
    const wave = stated ?? integerIn(annotations['helm.sh/hook-weight']) ?? 0;
    if (hasWave(declared) && stated === undefined) {
      ordering.notes.push(
        `${objectName(declared.ref, declared.item)}: ${SYNC_WAVE} is not an integer, so it is in wave ${wave}`,
      );
    }
    waves.set(declared.key, wave);
    for (const need of [`Namespace ${declared.ref.namespace}`, kindName(declared.ref)]) {
      firstNeeded.set(need, Math.min(wave, firstNeeded.get(need) ?? wave));
    }
  }
  for (const { key, ref, object } of objects) {
    if (!isContainer(ref)) continue;
    const needed = firstNeeded.get(isCrd(ref) ? kindName(definedBy(object)) : `Namespace ${ref.name}`);
    if (needed !== undefined) waves.set(key, Math.min(needed, waves.get(key) ?? 0));
  }
  return waves;
}

function chain(
  objects: InputObject[],
  waves: Map<string, number>,
  scope: string,
  strength: Omit<Link, 'why'>,
  ordering: Ordering,
): void {
  const members = new MultiMap<string>();
  for (const { key } of objects) members.add(String(waves.get(key)), key);
  const numbers = [...members.keys()].sort((a, b) => Number(a) - Number(b));
  numbers.forEach((wave, index) => {
    const earlier = numbers[index - 1];
    if (earlier === undefined) return;
    const link = { ...strength, why: `sync wave ${wave} follows wave ${earlier}` };
    for (const key of members.at(wave)) {
      ordering.linkToSet(key, `sync wave ${earlier}${scope}`, link, () => members.at(earlier));
    }
  });
}
