import { isDeepStrictEqual } from 'node:util';
import { hasKeepPolicy, ignoring, lossOf, namespaceKey, objectName, secretsOf } from '../../../kube/index.js';
import { PermanentError } from '../../../model/core/index.js';
import { isClientSide, runUpgrade } from '../program/render.js';
import { helmMajorVersion } from '../program/run.js';
import {
  amend,
  type Content,
  currentRevisions,
  exists,
  labelsFor,
  MARK,
  type Revision,
  readContent,
  type Site,
} from '../release/history.js';
import { membersOf, objectsOf, withoutUnserved } from '../release/manifest.js';
import { findPresent } from '../release/present.js';
import type { Work } from '../release/work.js';
import { admitExisting } from './adoption.js';
import { isDeferredHook, withoutDeferredHooks } from './argo-hooks.js';
import { prepareJobs } from './jobs.js';
import { omissions, recordOmitted } from './omitted.js';
import { prepareFields, recordAsRendered } from './other-writers.js';
import { removeImmutable } from './replace.js';
import { lowerShields, raiseShields } from './shield.js';
import { watchingJobs } from './watched-upgrade.js';

/**
 * Brings the release to its spec, and deletes nothing: what the chart no longer renders stays in `covers`. With `force`,
 * Helm runs even if it would render what the release has already.
 */
export async function upgrade(work: Work, history: Revision[], force: boolean): Promise<void> {
  const { step, spec } = work;
  const latest = history.at(-1);
  const revisions = exists(history) ? currentRevisions(history) : [];
  const contents = await Promise.all(revisions.map((revision) => readContent(work, revision)));
  const before = await membersOf(work, ...contents.map(({ manifest }) => manifest));
  for (const revision of revisions) await removeUnservedObjects(work, revision);
  const clientSide = isClientSide(contents.at(-1));

  const rendered = await runUpgrade(work, step, { dryRun: true, takeOwnership: true, clientSide });
  if (latest?.status === 'deployed' && !force && isSame(rendered, contents.at(-1) as Content)) {
    await amend(work, latest, { labels: labelsFor(spec, latest.number) });
    return;
  }

  const members = withoutDeferredHooks(await membersOf(work, rendered.manifest));
  // Helm checks the owner of every object that is not in `had`: the manifest of the oldest current revision, or nothing
  // if that revision was never deployed.
  const had = await membersOf(work, isUsable(revisions[0]) ? contents[0]?.manifest : '');
  const present = await findPresent(work, members.keys());
  const takeOwnership = await admitExisting(
    work,
    present.filter(({ key }) => !had.has(key)),
  );
  if (takeOwnership) delete work.handle.takenOver;
  const dropped = [...before.keys()].filter((key) => !members.has(key));
  await refuseHooksOverData(work, dropped, rendered);
  const change = { before, members, present, isServerSide: !clientSide && (await helmMajorVersion()) >= 4 };
  const edits = await prepareFields(work, { ...change, present: await removeImmutable(work, change) });
  const finished = await prepareJobs(work, members, had);
  const omitted = {
    jobs: finished.map(({ object }) => object),
    hooks: objectsOf(rendered.manifest).filter(isDeferredHook),
  };
  const createNamespace = spec.createNamespace && (await lacksNamespace(work));
  if (createNamespace) work.handle.createdNamespace = true;
  work.covers = [...new Set([...work.covers, ...before.keys(), ...members.keys()])];
  await raiseShields(work, await findPresent(work, [...dropped, ...finished.map(({ key }) => key)]));

  const labels = labelsFor(spec, (latest?.number ?? 0) + 1);
  const secrets = [...members.values()].flatMap(({ object }) => secretsOf(object));
  try {
    const choices = { takeOwnership, clientSide, createNamespace, labels, edits: [...edits, ...omissions(omitted)] };
    await watchingJobs(work, members, rendered, () => runUpgrade(work, step, choices, secrets));
  } catch (error) {
    // If this fails too, the release's next step removes the shields.
    await lowerShields(work).catch(() => {});
    throw error;
  }
  await recordAsRendered(work, edits, members);
  await recordOmitted(work, omitted);
  await lowerShields(work);
}

/** Helm deletes whatever has a hook's name before it creates the hook, and no keep marker stops that. */
async function refuseHooksOverData(site: Site, dropped: string[], { hooks = [] }: Content): Promise<void> {
  if (dropped.length === 0) return;
  const running = hooks.filter(({ events }) => events?.some((event) => event.endsWith('-upgrade')));
  const named = await membersOf(site, ...running.map(({ manifest }) => manifest));
  const existing = await findPresent(
    site,
    dropped.filter((key) => named.has(key)),
  );
  const precious = existing.find(({ ref, live }) => lossOf(ref) || hasKeepPolicy(live.metadata));
  if (!precious) return;
  const fault = `the chart turns ${objectName(precious.ref)} into a hook, and Helm would delete it to create that`;
  throw new PermanentError(`${fault}. Give the hook another name, or drop the object in an earlier run`);
}

const isUsable = (revision: Revision | undefined): boolean => revision !== undefined && revision.status !== 'failed';

/** Edits Helm's record, for which Helm has no command, so that an object in a removed API version blocks no upgrade. */
async function removeUnservedObjects(site: Site, revision: Revision): Promise<void> {
  const content = await readContent(site, revision);
  const manifest = await withoutUnserved(site, content.manifest);
  if (manifest !== undefined) await amend(site, revision, { content: { ...content, manifest }, labels: MARK });
}

function isSame(rendered: Content, deployed: Content): boolean {
  const substance = ({ chart, config, manifest, hooks }: Content): unknown[] => [
    chart.metadata,
    config ?? {},
    manifest,
    (hooks ?? []).map((hook) => hook.manifest).sort(),
  ];
  return isDeepStrictEqual(substance(rendered), substance(deployed));
}

/** An account that may not read Namespaces is assumed to have the one that it needs. */
async function lacksNamespace(site: Site): Promise<boolean> {
  const key = namespaceKey(site.spec.cluster, site.spec.namespace);
  return (await findPresent(site, [key]).catch(ignoring(403)))?.length === 0;
}
