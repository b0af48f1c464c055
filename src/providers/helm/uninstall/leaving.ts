// Decides which objects an uninstall deletes, and whether it may. The plan and the step both ask here.

import {
  checkCascade,
  hasKeepPolicy,
  isContainer,
  objectName,
  type UserSearch,
  whyInUse,
  whyUndeletable,
} from '../../../kube/index.js';
import { MultiMap } from '../../../model/core/index.js';
import type { Claim } from '../../../model/input/index.js';
import { isInNoGroup } from '../release/deletion-groups.js';
import { type Content, currentRevisions, type Revision, readContent, recordKeys } from '../release/history.js';
import type { Inspection } from '../release/inspect.js';
import { type Member, membersOf } from '../release/manifest.js';
import { belongsTo, findPresent, isTakenOver, isTerminating, type Present, releaseOf } from '../release/present.js';
import type { RecordedRelease, Work } from '../release/work.js';
import { type ReleaseRef, releaseName } from '../schema.js';

export type Obstacle = { held: string } | { pending: string };

export interface Removal {
  /** The newest revision. Undefined if Helm has no record. */
  content: Content | undefined;
  members: Map<string, Member>;
  hooks: Map<string, Member>;
  /** The objects that exist and are to be deleted. */
  leaving: Present[];
  /** The keys of all that goes with the release or in this run, and so is no reason to keep a Namespace or a CRD. */
  going: Set<string>;
  /** Why the release must stay, whatever its Namespaces and CRDs contain. */
  held: string | undefined;
}

const hold = ({ ref }: Present, why: string): string =>
  `it would delete ${objectName(ref)}, ${why}. To go on without deleting it, annotate it with helm.sh/resource-policy=keep`;

function isKept({ spec, notOwn }: Pick<RecordedRelease, 'spec' | 'notOwn'>, object: Present): boolean {
  const { key, ref, live } = object;
  if (notOwn.has(key) || isInNoGroup(spec.deletionGroups, object)) return true;
  return hasKeepPolicy(live.metadata) || whyUndeletable(ref, live.metadata) !== undefined;
}

export async function planRemoval(release: RecordedRelease, history: Revision[]): Promise<Removal> {
  const contents = await Promise.all(currentRevisions(history).map((revision) => readContent(release, revision)));
  const content = contents.at(-1);
  const members = await membersOf(release, ...contents.map(({ manifest }) => manifest));
  const hooks = await membersOf(release, ...(content?.hooks ?? []).map(({ manifest }) => manifest));
  const present = await findPresent(release, [...release.covers, ...members.keys()]);
  const claims = new MultiMap<Claim>();
  for (const claim of await release.claims(present.map(({ key }) => key))) claims.add(claim.key, claim);

  const covers = new Set(release.covers);
  const { uninstall } = release.handle;
  const isOwn = (object: Present): boolean => {
    if (belongsTo(release, object)) return true;
    // Once the uninstall has begun, an object that someone makes anew under the same name is not the release's.
    if (uninstall || !content) return uninstall?.unlabelled.includes(object.live.metadata.uid) === true;
    // A failed revision may name objects that it never came to create.
    return covers.has(object.key) && members.has(object.key) && content.info.status === 'deployed';
  };
  const isMarkedInChart = ({ key }: Present): boolean =>
    hasKeepPolicy(members.get(key)?.object.metadata ?? { name: '' });
  const isLeftToOther = (object: Present): boolean =>
    claims.at(object.key).some((claim) => decides(release, claim, object));
  const leaving = present.filter(
    (object) => isOwn(object) && !isKept(release, object) && !isMarkedInChart(object) && !isLeftToOther(object),
  );

  const due = [...claims.values()].flat().filter((claim) => claim.due);
  const going = new Set([
    ...[...leaving, ...due].map(({ key }) => key),
    ...recordKeys(release, history),
    ...hooks.keys(),
  ]);
  const reasons = leaving.map((object) =>
    isTerminating(object) ? undefined : whyHeld(release, object, claims.at(object.key)),
  );
  return { content, members, hooks, leaving, going, held: reasons.find(Boolean) };
}

/** Whether the claim is that of another item of the installation, which then decides what becomes of the object. */
function decides(release: RecordedRelease, { installation, due, abandoning, uid }: Claim, object: Present): boolean {
  if (installation !== release.installation) return false;
  // A claim by an item that stays means that the item has taken the object over. An orphan's claim counts only if it
  // has this object's uid, or if the object now names another release.
  return !(due || abandoning) || uid === object.live.metadata.uid || isTakenOver(release, object);
}

function whyHeld(release: RecordedRelease, object: Present, claims: Claim[]): string | undefined {
  const claim = claims.find(({ installation }) => installation !== release.installation);
  if (claim) return hold(object, `which ${claim.item} of installation ${claim.installation} claims`);
  if (!isTakenOver(release, object)) return undefined;
  return hold(object, `which now belongs to ${releaseName(releaseOf(object) as ReleaseRef)}`);
}

/** Returns why the release has to stay for a live object outside it that refers to one of its objects, or undefined. */
export async function findLiveUser(
  release: RecordedRelease,
  { leaving, going }: Pick<Removal, 'leaving' | 'going'>,
  search: Omit<UserSearch, 'claims'>,
): Promise<string | undefined> {
  const { installation } = release;
  const claims = async (keys: string[]): Promise<Claim[]> => [
    ...keys.flatMap((key) => (going.has(key) ? { key, installation, item: '', due: true, abandoning: false } : [])),
    ...(await release.claims(keys.filter((key) => !going.has(key)))),
  ];
  for (const object of leaving.filter((each) => !isTerminating(each))) {
    const why = await whyInUse(release.connection, object.ref, { ...search, claims, signal: release.signal });
    if (why) return hold(object, `and ${why}`);
  }
  return undefined;
}

/** Checks that the Namespaces and CRDs among these objects would take nothing with them that is not `going`. */
export async function findCascade(
  release: RecordedRelease,
  objects: Present[],
  going: Set<string>,
): Promise<Obstacle | undefined> {
  const options = { signal: release.signal, claims: release.claims, goesWith: (key: string) => going.has(key) };
  let waiting: Obstacle | undefined;
  for (const object of objects.filter((each) => isContainer(each.ref) && !isTerminating(each))) {
    const cascade = await checkCascade(release.connection, object.ref, object.live, options);
    if (cascade && 'held' in cascade) return { held: hold(object, `and ${cascade.held}`) };
    if (cascade) waiting ??= { pending: `${objectName(object.ref)}: ${cascade.pending}` };
  }
  return waiting;
}

/** Names what an uninstall will leave in place, so that its plan can say so. */
export async function stayingAfterUninstall(work: Work, { content, present }: Inspection): Promise<string[]> {
  const lasting = (content.hooks ?? []).filter(
    ({ events, delete_policies }) => !delete_policies?.includes('hook-succeeded') && !events?.includes('test'),
  );
  const hooks = await membersOf(work, ...lasting.map(({ manifest }) => manifest));
  const hasCrds = work.handle.crds?.policy !== 'skip' && Boolean(work.handle.crds?.keys.length);
  return [
    ...present.filter((object) => isKept(work, object)).map(({ ref }) => `${objectName(ref)} (kept)`),
    ...[...hooks.values()].map(({ ref }) => `${objectName(ref)} (a hook)`),
    ...(hasCrds ? ["the CRDs in the chart's crds/ folder"] : []),
  ];
}
