// The order of deletions that follows from all objects as they are before the update, those in releases included. It is
// how an operator in one item comes to outlive the custom resources in another.
import pLimit from 'p-limit';
import {
  isApiService,
  isWebhookConfiguration,
  lastDeclared,
  objectName,
  recordedObjects,
} from '../../../kube/index.js';
import type { Edge, ThingRecord } from '../../../model/core/index.js';
import type { ExpandContext } from '../../../model/input/index.js';
import type { Detached } from '../../contract/index.js';
import { currentRevisions, readContent, readHistory } from '../release/history.js';
import { type Member, membersOf } from '../release/manifest.js';
import { type ObjectGraph, objectGraph, type Placed } from '../release/object-order.js';
import { reach } from '../release/work.js';
import type { ReleaseFacts, ReleaseHandle } from '../schema.js';

/** A run that only deletes must start even if the cluster is silent. */
const PATIENCE_MS = 10_000;

export interface OldOrder {
  hints: Detached['hints'];
  /** By the key of a dropped object, its edges to other objects. */
  references: Map<string, Edge[]>;
  notes: string[];
}

export async function orderBefore(
  dropped: Placed[],
  orphans: ThingRecord[],
  context: ExpandContext,
): Promise<OldOrder> {
  const order: OldOrder = { hints: [], references: new Map(), notes: [] };
  if (dropped.length === 0 && !orphans.some(({ type }) => type === 'helm' || type === 'kubernetes')) return order;

  const leaving = new Set(orphans.map(({ key }) => key));
  const releases = [...context.recorded.values()].filter(
    ({ type, handle }) => type === 'helm' && !(handle as ReleaseHandle | undefined)?.borrowed,
  );
  const objects = new Map<string, Placed>();
  /** By the key of an object, the release that is uninstalled with it. */
  const goesWith = new Map<string, string>();
  const contents = await pLimit(8).map(releases, (record) => deployedMembers(record).catch(() => undefined));
  releases.forEach(({ key: release, name }, index) => {
    if (!contents[index])
      order.notes.push(`${name} could not be read, so only what it recorded at its last apply orders this plan.`);
    for (const member of contents[index] ?? []) {
      objects.set(member.key, member);
      if (leaving.has(release)) goesWith.set(member.key, release);
    }
  });
  for (const object of [...(await lastDeclared(recordedObjects(context), context)), ...dropped]) {
    objects.set(object.key, { ...objects.get(object.key), ...object });
    goesWith.delete(object.key);
  }

  const graph = objectGraph(`${context.installation} before`, [...objects.values()]);
  for (const { key } of dropped) order.references.set(key, endsOf(graph, key));
  for (const [key, edges] of graph.edges) {
    const release = goesWith.get(key);
    const from = release ?? key;
    const object = objects.get(key);
    for (const { to: target, why = '', inferred = 'reference' } of release ? endsOf(graph, key) : edges) {
      const to = goesWith.get(target) ?? target;
      if (to === from || !(graph.edges.has(target) || context.recorded.has(target))) continue;
      if (release && object && inferred === 'guess' && isCaller(object)) continue;
      order.hints.push({
        from,
        to,
        inferred,
        why: release && object ? `has ${objectName(object.ref)}, which ${why}` : why,
      });
    }
  }
  return order;
}

/**
 * Whether the object is a webhook configuration or an APIService. A plain one is deleted before the objects that it
 * intercepts. A release that contains one must not be, because it usually has those objects' operator too. The
 * release's own uninstall deletes the webhook before its backend.
 */
const isCaller = ({ ref }: Placed): boolean => isWebhookConfiguration(ref) || isApiService(ref);

async function deployedMembers({ facts }: ThingRecord): Promise<Member[]> {
  const site = await reach(facts as ReleaseFacts, AbortSignal.timeout(PATIENCE_MS));
  const revisions = await Promise.all(currentRevisions(await readHistory(site)).map((each) => readContent(site, each)));
  return [...(await membersOf(site, ...revisions.map(({ manifest }) => manifest))).values()];
}

/** An object's edges with each group replaced by its members. A release must not reach itself through a group. */
function endsOf({ edges, groups }: ObjectGraph, key: string): Edge[] {
  const opened = new Set<string>();
  const open = (edge: Edge): Edge[] => {
    if (!groups.has(edge.to)) return [edge];
    if (opened.has(edge.to)) return [];
    opened.add(edge.to);
    return (edges.get(edge.to) ?? []).flatMap(({ to }) => open({ ...edge, to }));
  };
  return (edges.get(key) ?? []).flatMap(open);
}
