// Drift inside a release is a difference between a live object and the manifest that Helm has on record. It is repaired
// by applying that manifest again, which needs no new revision, runs no hook and keeps random values as they are.

import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import {
  ApiError,
  autoscaledKeys,
  controlledFields,
  entriesOf,
  ignoredFields,
  isAutoscaled,
  isNamespace,
  isSecret,
  type KubeObject,
  type LiveObject,
  ownFields,
  REPLICAS,
  type Resource,
  withLiveFields,
  withoutDuplicates,
  withoutNulls,
  withoutStringData,
} from '../../../kube/index.js';
import { isJsonObject, type Json, valueAt } from '../../../model/core/index.js';
import type { ReleaseSpec } from '../schema.js';
import type { Site } from './history.js';
import { type Inspection, runsOnce } from './inspect.js';
import type { Member } from './manifest.js';
import { AT_ONCE, HELM_MANAGER, isTakenOver, isTerminating, ownershipOf, type Present, releaseOf } from './present.js';
import type { Work } from './work.js';

/** A live object, and what has to be applied to it. */
export type Repair = Present & { member: Member; wanted: KubeObject };

/** Finds the objects of a release that someone has changed. One that another release or item has taken over is left out. */
export async function findDrift(site: Site<ReleaseSpec>, found: Inspection): Promise<Repair[]> {
  const own = found.present.filter((each) => !isTakenOver(site, each) && !ownFields(each.live.metadata));
  const suspects = (await repairsFor(site, found, own)).filter(
    ({ member, wanted, live }) => !runsOnce(member) && !contains(live, wanted),
  );
  // The server normalises quantities and merges lists, so only its own dry run can confirm a difference.
  const drifted = await pLimit(AT_ONCE).map(suspects, ({ member, wanted, live }) =>
    wouldChange(site, member.resource, wanted, live).catch((error: unknown) =>
      error instanceof ApiError ? false : Promise.reject(error),
    ),
  );
  return suspects.filter((_, index) => drifted[index]);
}

export async function repairsFor(
  site: Site<ReleaseSpec>,
  { members }: Inspection,
  objects: Present[],
): Promise<Repair[]> {
  const autoscaled = autoscaledKeys(members.values());
  const repairs = objects.map(async (present): Promise<Repair[]> => {
    const { key, ref, live } = present;
    const member = members.get(key);
    if (!member || isTerminating(present)) return [];
    const object = asHelmApplies(site, member);
    const kept = controlledFields(object, ignoredFields(ref, site.spec.ignoreFields, autoscaled), live);
    const replicas = valueAt(object, ['spec', 'replicas']);
    const isScaled = replicas !== undefined && replicas !== valueAt(live, ['spec', 'replicas']);
    if (isScaled && (await isAutoscaled(site.connection, ref, live))) kept.push(REPLICAS);
    return [{ ...present, member, wanted: withLiveFields(object, live, [...kept, ...blankEntries(object)]) }];
  });
  return (await Promise.all(repairs)).flat();
}

function asHelmApplies({ spec }: Site, { object: rendered, ref }: Member): KubeObject {
  const { status: _, ...object } = withoutStringData(withoutDuplicates(withoutNulls(rendered)));
  const { labels, annotations } = ownershipOf(spec);
  const { namespace: _namespace, ...given } = object.metadata;
  const metadata = {
    ...given,
    ...(ref.namespace && { namespace: ref.namespace }),
    labels: { ...given.labels, ...labels },
    annotations: { ...given.annotations, ...annotations },
  };
  return { ...object, metadata } as KubeObject;
}

/** Charts leave entries of a Secret empty for a controller to fill in, such as a webhook's certificate. */
export const blankEntries = (object: KubeObject): string[] =>
  entriesOf(isSecret(object) ? object.data : undefined).flatMap(([name, value]) =>
    value === '' ? `/data/${name}` : [],
  );

/** Whether `live` has every value of `wanted`. An empty value counts as present, since the server does not store most. */
function contains(live: Json | undefined, wanted: Json): boolean {
  if (Array.isArray(wanted)) {
    const list = Array.isArray(live) ? live : [];
    return list.length === wanted.length && wanted.every((entry, index) => contains(list[index], entry));
  }
  if (!isJsonObject(wanted)) return live === wanted || wanted === null || (live === undefined && !wanted);
  const map = isJsonObject(live) ? live : {};
  return Object.entries(wanted).every(([name, value]) => name === 'apiVersion' || contains(map[name], value));
}

/** Whether applying the object would change the live one, by a dry run. */
export async function wouldChange(
  { connection, signal }: Site,
  resource: Resource,
  object: KubeObject,
  live: LiveObject,
): Promise<boolean> {
  const after = await connection.apply(resource, object, { manager: HELM_MANAGER, dryRun: true, signal });
  // An object that has changed since it was read, or was read in another API version, must be read again to compare.
  const isSameVersion =
    after.metadata.resourceVersion === live.metadata.resourceVersion && after.apiVersion === live.apiVersion;
  const before = isSameVersion ? live : await connection.get(resource, live.metadata, { signal });
  const substance = ({ status: _, metadata: { labels, annotations }, ...rest }: KubeObject): unknown => [
    labels,
    annotations,
    rest,
  ];
  return before !== undefined && !isDeepStrictEqual(substance(after), substance(before));
}

/**
 * Repairs drift, and takes over the objects that have moved into the release from another item. Returns whether it
 * changed anything.
 */
export async function repair(work: Work, found: Inspection): Promise<boolean> {
  const { connection, step, signal } = work;
  const others = found.present.filter(
    (each) => isTakenOver(work, each) || ownFields(each.live.metadata) || !releaseOf(each),
  );
  const claims = others.length > 0 ? await step.claims(others.map(({ key }) => key)) : [];
  const contested = new Set(claims.flatMap(({ key, leaving }) => (leaving ? [] : key)));
  const handedOver = new Set(claims.map(({ key }) => key).filter((key) => !contested.has(key)));
  const moved = await repairsFor(
    work,
    found,
    others.filter(({ key }) => handedOver.has(key)),
  );
  const drifted = (await findDrift(work, found)).filter(({ key }) => !contested.has(key) && !handedOver.has(key));

  await pLimit(AT_ONCE).map([...moved, ...drifted], async ({ member: { resource }, wanted, live, ref }) => {
    const { apiVersion, kind, metadata } = wanted;
    const { uid } = live.metadata;
    await connection.apply(resource, { ...wanted, metadata: { ...metadata, uid } }, { manager: HELM_MANAGER, signal });
    // Coppice's field manager on a Namespace is the proof that Coppice made it, so it stays.
    if (!ownFields(live.metadata) || isNamespace(ref)) return;
    // An empty apply gives up the fields that the object had as a plain manifest. Those that the chart lacks go.
    const identity = { name: metadata.name, ...(ref.namespace && { namespace: ref.namespace }), uid };
    await connection.apply(resource, { apiVersion, kind, metadata: identity }, { signal });
  });
  return moved.length + drifted.length > 0;
}
