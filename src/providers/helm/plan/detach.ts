// Turns the objects that releases drop into orphans of the `kubernetes` provider, which deletes them like its own.
import { objectName, releaseKey, thingOf, withoutShield } from '../../../kube/index.js';
import { type DeclaredThing, type Edge, holds } from '../../../model/core/index.js';
import type { DeletionGroups, ExpandContext } from '../../../model/input/index.js';
import type { Detached, DetachRequest } from '../../contract/index.js';
import { inGroups, isInNoGroup } from '../release/deletion-groups.js';
import type { Placed } from '../release/object-order.js';
import { findPresent, type Present, releaseOf } from '../release/present.js';
import { reach } from '../release/work.js';
import { adoptedBy, type ReleaseFacts, type ReleaseHandle, type ReleaseRef } from '../schema.js';
import { orderBefore } from './old-order.js';
import { skeletonOf } from './skeleton.js';

const READ_TIMEOUT_MS = 60_000;

/** `groupEdges` lead to the dropped objects of the next deletion group. */
type Leftover = Placed & { from: DeclaredThing; uid: string; isUngrouped: boolean; groupEdges: Edge[] };

const UNGROUPED = 'it is in none of the deletionGroupsDuringUpdate';

export async function detach({ dropped, orphans, undoing }: DetachRequest, context: ExpandContext): Promise<Detached> {
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  const releases = new Set([...context.recorded.keys(), ...dropped.map(({ from }) => from.key)]);
  const isOfKnownRelease = (owner: ReleaseRef | undefined): owner is ReleaseRef =>
    owner !== undefined && releases.has(releaseKey(owner));
  const notes: string[] = [];
  const leftovers = new Map<string, Leftover>();
  for (const { from, keys } of dropped) {
    const site = await reach(from.facts as ReleaseFacts, signal);
    const groups = site.spec.deletionGroupsDuringUpdate;
    const found = await findPresent(site, keys);
    const groupEdges = edgesBetweenGroups(
      groups,
      found.filter((each) => isOfKnownRelease(releaseOf(each))),
    );
    for (const present of found) {
      const { key, ref, resource, live } = present;
      const owner = releaseOf(present);
      if (!isOfKnownRelease(owner)) {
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
          isUngrouped: isInNoGroup(groups, present),
          groupEdges: groupEdges.get(key) ?? [],
        });
      }
    }
  }

  const order = await orderBefore([...leftovers.values()], orphans, context);
  const things = [...leftovers.values()].map((leftover) => {
    const { key, from, uid, isUngrouped, groupEdges } = leftover;
    const { item: _, provides: _kinds, ...thing } = thingOf({ ...leftover, object: skeletonOf(leftover.object) });
    const handle = context.recorded.get(from.key)?.handle as ReleaseHandle | undefined;
    const note = isUngrouped ? UNGROUPED : whyGivenBack(key, handle, undoing);
    const edges = (order.references.get(key) ?? [])
      .filter(holds)
      .map((edge): Edge => ({ ...edge, inferred: 'reference' }));
    return {
      ...thing,
      ...(note && { onOrphan: 'abandon' as const, note }),
      type: 'kubernetes',
      droppedBy: from.key,
      uid,
      // If manifests declare the Namespace before this record is dropped, they only borrow it too.
      handle: { ...(handle?.borrowedNamespaces?.includes(key) && { borrowed: true }) },
      edges: [...edges, ...groupEdges],
    };
  });
  return { things, hints: order.hints, notes: [...notes, ...order.notes] };
}

function edgesBetweenGroups(groups: DeletionGroups | undefined, objects: Present[]): Map<string, Edge[]> {
  const why = 'is in an earlier deletion group';
  return new Map(
    inGroups(groups, objects).flatMap((group, index, all) => {
      const edges = (all[index + 1] ?? []).map(({ key }): Edge => ({ to: key, optional: true, only: 'delete', why }));
      return group.map(({ key }) => [key, edges] as const);
    }),
  );
}

function whyGivenBack(key: string, handle: ReleaseHandle | undefined, undoing: string[] = []): string | undefined {
  if (handle?.borrowedNamespaces?.includes(key)) return 'it existed before the release took it over';
  return adoptedBy(undoing, handle).includes(key) ? 'the run had adopted it' : undefined;
}
