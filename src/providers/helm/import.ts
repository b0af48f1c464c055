// Takes over releases that Helm installed, and changes nothing in the cluster.

import pLimit from 'p-limit';
import * as z from 'zod';
import {
  clustersOf,
  type ItemTarget,
  KubeconfigError,
  namespaceKey,
  releaseKey,
  SECRETS,
  targetFor,
} from '../../kube/index.js';
import { at, catching, groupBy, type JsonObject } from '../../model/core/index.js';
import { type ExpandContext, type Expansion, escapePlaceholders, type Thing } from '../../model/input/index.js';
import { crdHandleOf, crdsInstalledAt } from './members/crds.js';
import { declareIn } from './members/declare.js';
import { installedIn } from './members/edges.js';
import { exists, type HelmRevision, isPending, readContent, readHelmHistory } from './record/history.js';
import { objectsOf } from './record/manifest.js';
import { siteOf } from './record/site.js';
import { digestOf, type ReleaseFacts, type ReleaseHandle, type ReleaseSpec, releaseName } from './schema.js';

const sourceSchema = z.union([
  z.strictObject({ releases: z.array(z.string().regex(/^([^/]+\/)?[^/]+$/)).min(1) }),
  z.strictObject({ all: z.literal(true) }),
]);

type Named = { namespace: string; release: string };

/** Returns the heads. Their members are then found as those of any release that has no records of them. */
export async function discoverReleases(given: JsonObject, context: ExpandContext): Promise<Expansion<ReleaseSpec>> {
  const refusal = (message: string): Expansion<ReleaseSpec> => ({ things: [], problems: [{ message }] });
  const source = sourceSchema.safeParse(given).data;
  if (!source)
    return refusal('Name each release as RELEASE or NAMESPACE/RELEASE, in { releases }, or give { all: true }');
  const target = await targetFor(undefined, context).catch(catching(KubeconfigError));
  if (target instanceof Error) return refusal(target.message);
  const named =
    'all' in source ? await allReleases(target, context) : source.releases.map((text) => parse(text, target));
  const wanted = new Map(named.map((each) => [releaseKey({ ...each, cluster: target.cluster }), each]));
  const namesakes = groupBy(wanted.values(), ({ release }) => release);
  const taken = new Set([...context.recorded.values()].map(({ name }) => name));
  const claims = (await context.foreignClaims?.([...wanted.keys()])) ?? [];

  const outcomes = await pLimit(8).map(wanted, async ([key, { namespace, release }]) => {
    const where = { cluster: target.cluster, context: target.context, namespace, release };
    const site = await siteOf(where, AbortSignal.timeout(60_000));
    const history = await readHelmHistory(site);
    const latest = history.at(-1);
    const claim = claims.find((each) => each.key === key);
    if (context.recorded.has(key)) return { note: `${releaseName(where)} is in the inventory already` };
    if (!latest || !exists(history)) return { fault: `${releaseName(where)} is not installed` };
    if (claim) return { fault: `${releaseName(where)} belongs to the installation ${claim.installation}` };
    if (isPending(latest)) return { fault: `${releaseName(where)} is ${latest.status}; wait for that helm command` };
    const name = namesakes.at(release).length > 1 || taken.has(release) ? `${release}.${namespace}` : release;
    return { thing: await headOf(site, latest, key, name) };
  });
  const faults = outcomes.flatMap(({ fault }) => fault ?? []);
  const things = outcomes.flatMap(({ thing }) => thing ?? []);
  const notes = outcomes.flatMap(({ note }) => note ?? []);
  if (things.length + notes.length + faults.length === 0) return refusal('The cluster has no Helm release to import');
  if (faults.length > 0 && !('all' in source)) return { things: [], problems: faults.map((message) => ({ message })) };
  return {
    things,
    notes: [...notes, ...faults.map((fault) => `Not imported: ${fault}`)],
    clusters: await clustersOf([target], [], context),
  };
}

function parse(text: string, { namespace }: ItemTarget): Named {
  const parts = text.split('/');
  return { namespace: parts.length > 1 ? at(parts, 0) : namespace, release: at(parts, parts.length - 1) };
}

/** In the Namespace that was named, or else in all. */
async function allReleases({ connection }: ItemTarget, { namespace }: ExpandContext): Promise<Named[]> {
  const labelSelector = 'owner=helm,status notin (superseded,uninstalled)';
  const secrets = (await connection?.list(SECRETS, { namespace, labelSelector, metadataOnly: true })) ?? [];
  return secrets.map(({ metadata }) => ({
    namespace: metadata.namespace ?? '',
    release: String(metadata.labels?.name),
  }));
}

async function headOf(
  site: Awaited<ReturnType<typeof siteOf>>,
  latest: HelmRevision,
  key: string,
  name: string,
): Promise<Thing<ReleaseSpec>> {
  const content = await readContent(site, latest);
  const { chart, config = {}, info } = content;
  const spec: ReleaseSpec = { ...site.spec, values: escapePlaceholders(config) as JsonObject, createNamespace: false };
  // Helm's record has the files of the chart itself, and none of its subcharts'.
  const files = (chart.files ?? []).filter((file) => /^crds\/.*\.(ya?ml|json)$/.test(file.name));
  const crds = await declareIn(
    site,
    files.flatMap(({ data = '' }) => objectsOf(Buffer.from(data, 'base64').toString())),
  );
  const installed = chart.metadata.dependencies ? await crdsInstalledAt(site, info.first_deployed ?? '') : [];
  const likely = installed.filter((each) => !crds.some(({ key }) => key === each));
  const handle: ReleaseHandle = {
    revision: latest.number,
    imported: info.first_deployed ?? '',
    ...(crds.length > 0 && { crds: crdHandleOf(spec, crds) }),
    ...(likely.length > 0 && { crds: { ...crdHandleOf(spec, crds), likely } }),
  };
  const versions = { chart: String(chart.metadata.name), version: String(chart.metadata.version) };
  const facts: ReleaseFacts = { ...site.spec, ...versions, digest: digestOf(spec), viaDefault: true };
  return { key, name, spec, facts, handle, edges: [installedIn(namespaceKey(spec.cluster, spec.namespace))] };
}
