// Turns the objects that releases drop into orphans of the `kubernetes` provider, which deletes them like its own.
import { objectName, releaseKey, thingOf, withoutShield } from '../../kube/index.js';
import { type DeclaredThing, type Edge, holds } from '../../model/core/index.js';
import type { ExpandContext } from '../../model/input/index.js';
import type { Detached, DetachRequest } from '../contract/index.js';
import type { Placed } from './object-order.js';
import { orderBefore } from './old-order.js';
import { findPresent, releaseOf } from './present.js';
import { adoptedBy, type ReleaseFacts, type ReleaseHandle } from './schema.js';
import { skeletonOf } from './skeleton.js';
import { reach } from './work.js';

const READ_TIMEOUT_MS = 60_000;

type Leftover = Placed & { from: DeclaredThing; uid: string };

export async function detach({ dropped, orphans, undoing }: DetachRequest, context: ExpandContext): Promise<Detached> {
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  const releases = new Set([...context.recorded.keys(), ...dropped.map(({ from }) => from.key)]);
  const notes: string[] = [];
  const leftovers = new Map<string, Leftover>();
  for (const { from, keys } of dropped) {
    const site = await reach(from.facts as ReleaseFacts, signal);
    for (const present of await findPresent(site, keys)) {
      const { key, ref, resource, live } = present;
      const owner = releaseOf(present);
      if (!owner || !releases.has(releaseKey(owner))) {
        notes.push(
          `${from.name} drops ${objectName(ref)}, which stays: something else has taken it over or replaced it.`,
        );
      } else if (!leftovers.has(key) || releaseKey(owner) === from.key) {
        const { viaDefault, context: name } = site.spec;
        const facts = viaDefault && { viaDefault };
        leftovers.set(key, {
          key,
          ref,
          resource,
          object: { ...live, metadata: withoutShield(live.metadata) },
          context: name,
          facts,
          from,
          uid: live.metadata.uid,
        });
      }
    }
  }

  const order = await orderBefore([...leftovers.values()], orphans, context);
  const things = [...leftovers.values()].map((leftover) => {
    const { key, from, uid } = leftover;
    const { item: _, provides: _kinds, ...thing } = thingOf({ ...leftover, object: skeletonOf(leftover.object) });
    const note = whyGivenBack(key, context.recorded.get(from.key)?.handle as ReleaseHandle | undefined, undoing);
    const edges = (order.references.get(key) ?? [])
      .filter(holds)
      .map((edge): Edge => ({ ...edge, inferred: 'reference' }));
    return {
      ...thing,
      ...(note && { onOrphan: 'abandon' as const, note }),
      type: 'kubernetes',
      droppedBy: from.key,
      uid,
      handle: {},
      edges,
    };
  });
  return { things, hints: order.hints, notes: [...notes, ...order.notes] };
}

function whyGivenBack(key: string, handle: ReleaseHandle | undefined, undoing: string[] = []): string | undefined {
  if (handle?.borrowedNamespaces?.includes(key)) return 'it existed before the release took it over';
  return adoptedBy(undoing, handle).includes(key) ? 'the run had adopted it' : undefined;
}
