import { isDeepStrictEqual } from 'node:util';
import { ignoring, secretsOf } from '../../kube/index.js';
import { PermanentError } from '../../model/core/index.js';
import type { Attempt } from '../../support/processes/index.js';
import { withScratchFolder } from '../../support/processes/index.js';
import { noteAdopted } from './adoption.js';
import { type Upgrade, upgradeArguments, valuesInput } from './arguments.js';
import { helmMajorVersion, runHelm } from './helm-program.js';
import {
  amend,
  type Content,
  currentRevisions,
  exists,
  labelsFor,
  MARK,
  type Revision,
  readContent,
  readHistory,
  type Site,
} from './history.js';
import { belongsTo, findObstacle, findPresent, isKept, type Obstacle, type Present, trackPods } from './leaving.js';
import { type Member, membersOf, namespaceKey, trimManifest } from './manifest.js';
import { secretValues } from './secrets.js';
import { callFor, save, type Work } from './work.js';

type Choices = Pick<Upgrade, 'dryRun' | 'labels' | 'createNamespace' | 'takeOwnership' | 'clientSide'>;

/** One `helm upgrade --install` of the stored chart. */
export async function runUpgrade(
  site: Site,
  attempt: Attempt,
  choices: Choices,
  secrets: string[] = [],
): Promise<Content> {
  const { chartFiles = {}, values } = site.spec;
  const major = await helmMajorVersion();
  return withScratchFolder(chartFiles, async (chartFolder) => {
    const args = upgradeArguments({ ...callFor(site, attempt.deadline), ...choices, major, chartFolder });
    const call = { args, input: valuesInput(values), secrets: [...secretValues(values), ...secrets] };
    return readOutput(await runHelm(attempt, call));
  });
}

function readOutput(output: string): Content {
  try {
    return JSON.parse(output);
  } catch {
    // The parser's message would quote the output, which has the values in it.
    throw new Error('helm upgrade did not print the release as JSON');
  }
}

export const isClientSide = (content: Content | undefined): boolean =>
  content !== undefined && content.apply_method !== 'ssa';

/**
 * Brings the release to its spec, unless that would delete something in use. With `repair`, Helm runs even if it would
 * render what the release has already.
 */
export async function upgrade(
  work: Work,
  history: Revision[],
  repair: boolean,
  isSecondTry = false,
): Promise<Obstacle | undefined> {
  const { step, spec } = work;
  const latest = history.at(-1);
  const revisions = exists(history) ? currentRevisions(history) : [];
  const contents = await Promise.all(revisions.map((revision) => readForUpgrade(work, revision)));
  const choices = { takeOwnership: step.adoptRequested, clientSide: isClientSide(contents.at(-1)) };

  const rendered = await runUpgrade(work, step, { ...choices, dryRun: true }).catch((error: unknown) => {
    // A dry run does not create the CRDs in crds/, so it fails on a first install that would work.
    if (revisions.length > 0 || error instanceof PermanentError) throw error;
  });
  if (latest?.status === 'deployed' && !repair && rendered && isSame(rendered, contents.at(-1) as Content)) {
    await amend(work, latest, { labels: labelsFor(spec, latest.number) });
    return undefined;
  }

  const members = await membersOf(work, rendered?.manifest);
  const obstacle = await prepare(work, revisions, contents, members);
  if (obstacle) return obstacle;

  const createNamespace = spec.createNamespace && (await lacksNamespace(work));
  if (createNamespace) work.handle.createdNamespace = true;
  await save(work);
  const labels = labelsFor(spec, (latest?.number ?? 0) + 1);
  const secrets = [...members.values()].flatMap(({ object }) => secretsOf(object));
  // Nothing is taken over unseen. Helm makes the CRDs before it objects to what exists, so the dry run works next time.
  const isBlind = choices.takeOwnership && !rendered;
  try {
    await runUpgrade(
      work,
      step,
      { ...choices, ...(isBlind && { takeOwnership: false }), createNamespace, labels },
      secrets,
    );
  } catch (error) {
    if (!isBlind || isSecondTry || step.signal.aborted) throw error;
    return upgrade(work, await readHistory(work), repair, true);
  }
  return undefined;
}

async function readForUpgrade(work: Work, revision: Revision): Promise<Content> {
  const content = await readContent(work, revision);
  await trimRecord(work, revision, content);
  return content;
}

async function trimRecord(work: Work, revision: Revision, content: Content, spared?: Set<string>): Promise<void> {
  const manifest = await trimManifest(work, content.manifest, spared);
  if (manifest !== undefined) await amend(work, revision, { content: { ...content, manifest }, labels: MARK });
}

/** An upgrade, unlike an uninstall, spares an object only for this very spelling. */
const isSparedByHelm = ({ live }: Present): boolean =>
  live.metadata.annotations?.['helm.sh/resource-policy'] === 'keep';

function isSame(rendered: Content, deployed: Content): boolean {
  const substance = ({ chart, config, manifest, hooks }: Content): unknown[] => [
    chart.metadata,
    config ?? {},
    manifest,
    (hooks ?? []).map((hook) => hook.manifest).sort(),
  ];
  return isDeepStrictEqual(substance(rendered), substance(deployed));
}

/** Checks the objects that the upgrade drops, and adds them and the new ones to what is to be saved. */
async function prepare(
  work: Work,
  revisions: Revision[],
  contents: Content[],
  members: Map<string, Member>,
): Promise<Obstacle | undefined> {
  // Helm deletes what the first of these names. What only later, failed revisions have is left to the sweep.
  const deployed = await membersOf(work, contents[0]?.manifest);
  const failed = await membersOf(work, ...contents.slice(1).map(({ manifest }) => manifest));
  const before = [...work.covers, ...deployed.keys(), ...failed.keys()];
  if (contents.length > 0) {
    const dropped = await findPresent(
      work,
      before.filter((key) => !members.has(key)),
    );
    const leaving = dropped.filter((each) => !isKept(work, each) && (deployed.has(each.key) || belongsTo(work, each)));
    const obstacle = await findObstacle(work, leaving);
    if (obstacle) return obstacle;
    await trackPods(work, leaving);
    const spared = new Set(dropped.filter((each) => isKept(work, each) && !isSparedByHelm(each)).map(({ key }) => key));
    for (const [index, revision] of spared.size > 0 ? revisions.entries() : []) {
      await trimRecord(work, revision, contents[index] as Content, spared);
    }
  }
  const known = new Set(before);
  if (work.step.adoptRequested)
    await noteAdopted(
      work,
      [...members.keys()].filter((key) => !known.has(key)),
    );
  work.covers = [...new Set([...before, ...members.keys()])];
  return undefined;
}

/** An account that may not look is taken to have its Namespace. */
async function lacksNamespace(site: Site): Promise<boolean> {
  const key = namespaceKey(site.spec.cluster, site.spec.namespace);
  return (await findPresent(site, [key]).catch(ignoring(403)))?.length === 0;
}
