// Keeps an upgrade from resetting the fields that controllers own, and takes over those of former deploy tools.

import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import {
  autoscaledKeys,
  changeOwners,
  controlledFields,
  hasFormerTool,
  ignoredFields,
  ignoring,
  isAutoscaled,
  isNamespace,
  isWorkload,
  type KubeObject,
  type LiveObject,
  leftoverFields,
  type OwnerChanges,
  ownFields,
  REPLICAS,
  withLiveFields,
  withoutDuplicates,
  withoutStringData,
} from '../../../kube/index.js';
import { valueAt } from '../../../model/core/index.js';
import { type Edit, editManifest, idOf } from '../program/post-render.js';
import { blankEntries, repairsFor } from '../release/drift.js';
import { amend, readContent, readHistory, type Site } from '../release/history.js';
import { type Inspection, runsOnce } from '../release/inspect.js';
import type { Member } from '../release/manifest.js';
import { AT_ONCE, HELM_MANAGER, isTakenOver, isTerminating, type Present } from '../release/present.js';
import type { Work } from '../release/work.js';

/** The objects of an upgrade. */
export interface Change {
  before: Map<string, Member>;
  members: Map<string, Member>;
  /** The members that exist. */
  present: Present[];
  /** Helm will use a server-side apply. */
  isServerSide: boolean;
}

const hasReplicas = (member: Member | undefined): boolean => valueAt(member?.object, ['spec', 'replicas']) != null;

/** Whether a deploy tool other than Helm and Coppice owns fields of a release's object. */
function hasOtherTool({ ref, live }: Present): boolean {
  if (isNamespace(ref) || ownFields(live.metadata)) return false;
  const managedFields = (live.metadata.managedFields ?? []).filter(({ manager }) => manager !== HELM_MANAGER);
  return hasFormerTool({ ...live, metadata: { ...live.metadata, managedFields } });
}

/** Changes the owners of fields where Helm's apply needs that, and returns the edits for its post-renderer. */
export async function prepareFields(work: Work, change: Change): Promise<Edit[]> {
  const { before, members, isServerSide } = change;
  const autoscaled = autoscaledKeys(members.values());
  const isLeaving = async (key: string): Promise<boolean> =>
    before.has(key) ? !members.has(key) : (await work.claims([key])).some(({ due }) => due);
  const edits = new Map<string, Edit>();
  await pLimit(AT_ONCE).map(change.present, async (present) => {
    const { key, ref, live } = present;
    const member = members.get(key);
    if (!member || isTerminating(present)) return;
    const object = withoutStringData(member.object);
    const ignored = ignoredFields(ref, work.spec.ignoreFields, autoscaled);
    const isScaled = ignored.includes(REPLICAS) || (await isAutoscaled(work.connection, ref, live, isLeaving));
    const handsOver = isScaled && !hasReplicas(member);
    // A client-side upgrade removes the replicas that the last revision had. A server-side one removes those that Helm owns.
    const copiesReplicas = handsOver ? !isServerSide && hasReplicas(before.get(key)) : isScaled;
    const wasBlank = blankEntries(withoutStringData(before.get(key)?.object ?? object));
    const pointers = [
      ...controlledFields(object, ignored, live).filter((pointer) => pointer !== REPLICAS),
      ...(copiesReplicas ? [REPLICAS] : []),
      ...blankEntries(object).filter((pointer) => wasBlank.includes(pointer)),
    ];
    if (!isDeepStrictEqual(withLiveFields(object, live, pointers), object)) {
      edits.set(key, { id: idOf(object), pointers, source: live });
    }
    if (!isServerSide) return;
    await rewriteOwners(work, present, (now) => ({
      takeOver: !work.handle.takenOver && hasOtherTool(present),
      seize: leftoverFields(object, now),
      release: handsOver ? { 'f:spec': { 'f:replicas': {} } } : undefined,
    }));
  });
  for (const { key, ref, object } of isServerSide ? members.values() : []) {
    if (!isWorkload(ref) || isDeepStrictEqual(withoutDuplicates(object), object)) continue;
    edits.set(key, { id: idOf(object), pointers: [], source: object, ...edits.get(key), mergesDuplicates: true });
  }
  return [...edits.values()];
}

const MAX_CONFLICTS = 8;

async function rewriteOwners(
  { connection, signal }: Work,
  { resource, live: read }: Present,
  changesFor: (live: KubeObject) => OwnerChanges,
): Promise<void> {
  let live: LiveObject | undefined = read;
  for (let round = 0; live; round++) {
    const managedFields = changeOwners(live, { ...changesFor(live), manager: HELM_MANAGER });
    if (!managedFields) return;
    const patch = { metadata: { resourceVersion: live.metadata.resourceVersion, managedFields } };
    const written = connection.patch(resource, live.metadata, patch, signal);
    if (await (round < MAX_CONFLICTS ? written.catch(ignoring(404, 409)) : written)) return;
    live = await connection.get(resource, read.metadata, { signal });
  }
}

/** Puts the chart's own values back into Helm's record of the upgrade, with which plans and drift are compared. */
export async function recordAsRendered(work: Work, edits: Edit[], members: Map<string, Member>): Promise<void> {
  const rendered = new Map([...members.values()].map(({ object }) => [idOf(object), withoutStringData(object)]));
  const undo = edits.flatMap(({ id, pointers }) => {
    const source = rendered.get(id);
    return source && pointers.length > 0 ? { id, pointers, source } : [];
  });
  const latest = undo.length > 0 && (await readHistory(work)).at(-1);
  if (!latest) return;
  const content = await readContent(work, latest);
  await amend(work, latest, { content: { ...content, manifest: editManifest(content.manifest ?? '', undo) } });
}

/**
 * Removes the fields that a former deploy tool wrote and the chart lacks. A server-side upgrade has done that already,
 * so this is for client-side ones, and for releases that need no upgrade. Returns whether it changed anything.
 */
export async function finishAdoption(work: Work, found: Inspection): Promise<boolean> {
  if (work.handle.takenOver) return false;
  const adopted = await repairsFor(work, found, halfAdopted(work, found));
  await pLimit(AT_ONCE).map(adopted, async (object) => {
    const { member, wanted, live } = object;
    await rewriteOwners(work, object, () => ({ takeOver: true }));
    const body = { ...wanted, metadata: { ...wanted.metadata, uid: live.metadata.uid } };
    await work.connection.apply(member.resource, body, { manager: HELM_MANAGER, signal: work.signal });
  });
  work.handle.takenOver = true;
  return adopted.length > 0;
}

export const halfAdopted = (site: Site, { present, members }: Inspection): Present[] =>
  present.filter(
    (each) => hasOtherTool(each) && !isTakenOver(site, each) && !runsOnce(members.get(each.key) as Member),
  );
