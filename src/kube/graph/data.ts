// Which deletions would destroy data, and what can stay in its place.
import type { Forecast } from '../../model/plan/index.js';
import { isVolume } from '../delete/data-loss.js';
import { leftoverOf } from '../delete/leftover.js';
import { kindName } from '../objects/object.js';
import { claimsOfSet } from './consequences.js';
import { type Deletion, goingWith } from './holds.js';
import type { Taken } from './takes.js';

/** The claims and volumes among what is taken along. A Pod's own claims are scratch space, and go with each Pod anyway. */
export const dataAmong = (taken: Taken[]): Taken[] =>
  taken.filter(({ entry, parent, how }) => isVolume(entry.ref) && how === 'owned' && parent.ref.kind !== 'Pod');

export function dataOf(deletion: Deletion, context: string): Pick<Forecast, 'keeping' | 'hasData' | 'letsGo'> {
  const { scene, root, taken } = deletion;
  if (root.object.metadata.deletionTimestamp) return {};
  if (isVolume(root.ref)) return { keeping: 'idle', hasData: true };
  const along = dataAmong(taken);
  // Claims that a StatefulSet leaves are of no use without the passwords that would go with it.
  if (along.length === 0 && goingWith(deletion).every((part) => claimsOfSet(scene, part).length === 0)) return {};
  if (kindName(root.ref) !== 'StatefulSet.apps') return { keeping: 'whole', hasData: true };
  return { hasData: true, letsGo: along.flatMap(({ entry }) => leftoverOf(entry, context, '').thing ?? []) };
}
