// The CRDs in a chart's crds/ folder are applied before the release. They are not part of it, and are never deleted.

import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import {
  definedBy,
  findKind,
  ignoring,
  isCrd,
  type KubeObject,
  kindKey,
  type ObjectRef,
  ONLY_IF_ABSENT,
  objectName,
  parseObjectKey,
  whyNotReady,
} from '../../../kube/index.js';
import type { Claim, ContentChange, FileBundle } from '../../../model/input/index.js';
import { unpackChart } from '../../../support/index.js';
import type { Attempt } from '../../../support/processes/index.js';
import { runTemplate } from '../program/render.js';
import { digestOf, type ReleaseHandle, type ReleaseSpec } from '../schema.js';
import { wouldChange } from './drift.js';
import type { Site } from './history.js';
import { kindsDefinedBy, type Member, membersOf } from './manifest.js';
import { findPresent, HELM_MANAGER } from './present.js';
import type { Work } from './work.js';

const CRD_FILE = /^(charts\/[^/]+\/)*crds\//;
const PACKED_SUBCHART = /^(charts\/[^/]+\/)*charts\/[^/]+\.tgz$/;
/** A template that produces output, as opposed to one that only defines helpers. */
const TEMPLATE = /^(charts\/[^/]+\/)*templates\/(.*\/)?[^_/][^/]*$/;

const mayHaveCrds = ({ chartFiles = {} }: ReleaseSpec): boolean =>
  Object.keys(chartFiles).some((path) => CRD_FILE.test(path) || PACKED_SUBCHART.test(path));

export const policyOf = (spec: ReleaseSpec): string => spec.crds ?? 'create';

/** The plan and the step of one run ask for the same CRDs. */
const rendered = new LRUCache<string, string>({
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: (text) => text.length + 1,
  ttl: 60_000,
  ttlAutopurge: true,
});

/** The objects in the `crds/` folders of the chart and of the subcharts that its values switch on. */
export async function crdsOf(site: Site<ReleaseSpec>, attempt: Attempt): Promise<Member[]> {
  if (!mayHaveCrds(site.spec)) return [];
  const digest = digestOf(site.spec);
  const manifest = rendered.get(digest) ?? (await renderCrds(site, attempt));
  rendered.set(digest, manifest);
  return [...(await membersOf(site, manifest)).values()];
}

async function renderCrds(site: Site<ReleaseSpec>, attempt: Attempt): Promise<string> {
  // The templates are left out, because they may need the CRDs, or a `lookup` that `helm template` cannot do.
  const files = Object.entries(await unpacked(site.spec.chartFiles ?? {})).filter(([path]) => !TEMPLATE.test(path));
  if (!files.some(([path]) => CRD_FILE.test(path))) return '';
  const output = await runTemplate(site, attempt, Object.fromEntries(files), { includeCrds: true });
  const sources = output.split(/^(?=---\n# Source: )/m);
  return sources.filter((text) => /^---\n# Source: ([^/]+\/)?(charts\/[^/]+\/)*crds\//.test(text)).join('\n');
}

/** Returns the chart's files with each packed subchart replaced by its folder. */
async function unpacked(files: FileBundle): Promise<FileBundle> {
  const entries = Object.entries(files).map(async ([path, file]) => {
    if (!PACKED_SUBCHART.test(path)) return [[path, file] as const];
    const inner = await unpacked(await unpackChart(Buffer.from(file.base64, 'base64')));
    return Object.entries(inner).map(([name, each]) => [`${path.replace(/\.tgz$/, '')}/${name}`, each] as const);
  });
  return Object.fromEntries((await Promise.all(entries)).flat());
}

export const crdHandleOf = ({ spec }: Site<ReleaseSpec>, crds: Member[]): NonNullable<ReleaseHandle['crds']> => ({
  policy: policyOf(spec),
  keys: crds.map(({ key }) => key),
  kinds: kindsDefinedBy(crds.map(({ object }) => object)).map((kind) => kindKey(spec.cluster, kind)),
});

type CrdChange = ContentChange & { member: Member };

/** What the release's `crds` setting does with each CRD. `claims` are those of all other items and installations. */
export async function planCrds(
  site: Site<ReleaseSpec>,
  crds: Member[],
  claims: Pick<Claim, 'key' | 'item' | 'installation'>[],
): Promise<CrdChange[]> {
  const policy = policyOf(site.spec);
  const present = await findPresent(site, policy === 'skip' ? [] : crds.map(({ key }) => key));
  const changes = await pLimit(8).map(crds, async (member): Promise<CrdChange[]> => {
    const decided = (change: ContentChange['change'], why: string): CrdChange[] => [
      { key: member.key, object: objectName(member.ref), change, detail: `in crds/${why}`, member },
    ];
    if (policy === 'skip') return decided('leave', '; crds: skip leaves it out');
    const live = present.find(({ key }) => key === member.key)?.live;
    if (!live) return decided('create', '');
    const claim = claims.find(({ key }) => key === member.key);
    if (claim) return decided('leave', `; it belongs to ${claim.item} of installation ${claim.installation}`);
    if (policy === 'create') return decided('leave', '; it exists, and only crds: update changes it');
    return (await wouldChange(site, member.resource, member.object, live))
      ? decided('update', '')
      : decided('leave', '; it is up to date');
  });
  return changes.flat();
}

/** Whether the CRDs have been applied under the present setting, and none that the setting creates has gone since. */
export async function areCrdsSettled(site: Site<ReleaseSpec>, { crds }: ReleaseHandle): Promise<boolean> {
  if (!mayHaveCrds(site.spec)) return true;
  if (crds?.policy !== policyOf(site.spec)) return false;
  const exists = async (key: string): Promise<boolean> => {
    const ref = parseObjectKey(key) as ObjectRef;
    const resource = await findKind(site.connection, ref);
    return Boolean(resource && (await site.connection.get(resource, ref, { metadataOnly: true, signal: site.signal })));
  };
  return crds.policy === 'skip' || (await Promise.all(crds.keys.map(exists))).every(Boolean);
}

const POLL_MS = 100;

/** Applies the chart's CRDs, and waits until their kinds are served. Returns whether it changed any. */
export async function applyCrds(work: Work): Promise<boolean> {
  const { connection, step, signal } = work;
  const crds = await crdsOf(work, step);
  const planned = await planCrds(work, crds, crds.length > 0 ? await step.claims(crds.map(({ key }) => key)) : []);
  const changing = planned.filter(({ change }) => change !== 'leave');
  await pLimit(8).map(changing, async ({ change, member: { resource, ref, object } }) => {
    const metadata = {
      ...object.metadata,
      namespace: ref.namespace || undefined,
      ...(change === 'create' && ONLY_IF_ABSENT),
    };
    await connection
      .apply(resource, { ...object, metadata } as KubeObject, { manager: HELM_MANAGER, signal })
      .catch(ignoring(409));
  });
  const awaited = changing.filter(({ member }) => isCrd(member.ref)).map(({ member }) => member);
  for (const crd of awaited) while (!(await isServed(work, crd))) await sleep(POLL_MS, undefined, { signal });
  work.handle.crds = mayHaveCrds(work.spec) ? crdHandleOf(work, crds) : undefined;
  return changing.length > 0;
}

/** Discovery lags behind a CRD's status, and Helm relies on discovery. */
async function isServed({ connection, signal }: Site, { resource, ref }: Member): Promise<boolean> {
  const live = await connection.get(resource, ref, { signal });
  if (!live) throw new Error(`${objectName(ref)} was deleted as soon as it was made`);
  if (whyNotReady(live)) return false;
  const defined = definedBy(live);
  return !defined.version || (await connection.discovery.resource(defined)) !== undefined;
}
