// Finds out, while planning, which objects each declared release will contain.

import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { annotationWarnings, kindKey, objectName } from '../../../kube/index.js';
import { type Edge, type JsonObject, type Problem, stringsIn, type ThingRecord } from '../../../model/core/index.js';
import {
  type ContentChange,
  type ExpandContext,
  importsUsedIn,
  secretKey,
  secretsUsedIn,
  substituteImports,
} from '../../../model/input/index.js';
import { mask, readSecret } from '../../../support/index.js';
import { withoutDeferredHooks } from '../install/argo-hooks.js';
import { renderings } from '../plan/preflight.js';
import { isClientSide, renderForPlan } from '../program/render.js';
import { planningAttempt } from '../program/run.js';
import { areCrdsSettled, crdHandleOf, crdsOf, planCrds } from '../release/crds.js';
import {
  currentRevisions,
  exists,
  isAsDeclared,
  isOwnAttempt,
  type Revision,
  readContent,
  readHistory,
  type Site,
  wasAutoInstalled,
} from '../release/history.js';
import { kindsDefinedBy, type Member, membersOf, plannedMembers } from '../release/manifest.js';
import { outsideEdges } from '../release/object-order.js';
import { reach } from '../release/work.js';
import type { ReleaseHandle, ReleaseSpec } from '../schema.js';
import { secretValues } from '../secrets.js';
import type { Release } from './declared.js';

const AT_ONCE = 8;

/** Errors that no earlier step of the run can mend. Any other may come from a `lookup` of what does not exist yet. */
const CERTAIN =
  /parse error at|values don't meet the specifications|missing in charts\/ directory|chart requires kubeVersion/;

/** Sets each release's `contents`, and adds the edges of its objects. Returns the notes for the plan. */
export async function openReleases(
  releases: Release[],
  context: ExpandContext,
  problems: Problem[],
): Promise<string[]> {
  const notes = await pLimit(AT_ONCE).map(releases, async (release) => {
    const { name, spec, item } = release;
    try {
      return await open(release, context);
    } catch (error) {
      const { message } = error as Error;
      if (!CERTAIN.test(message) || importsUsedIn(spec.values).length > 0)
        return `${name}: its objects are known only once it is applied, since ${message}`;
      problems.push({ message: `${name}: ${message}`, at: [[...item.specAt, 'chart']] });
      return undefined;
    }
  });
  return notes.flatMap((note) => note ?? []);
}

async function open(release: Release, context: ExpandContext): Promise<string | string[] | undefined> {
  const record = context.recorded.get(release.key);
  const handle = (record?.handle ?? {}) as ReleaseHandle;
  const imported = await placeholderValues(release.spec, record, context);
  if (!imported) return `${release.name}: its objects are known only once its imports are.`;
  const values =
    Object.keys(imported).length > 0
      ? (substituteImports(release.spec.values, imported) as JsonObject)
      : release.spec.values;
  // Helm and the API server may quote these values in an error.
  const hidden = secretValues({ secret: stringsIn(imported) });
  const attempt = planningAttempt();
  const site = await reach({ ...release.spec, values }, attempt.signal);
  const history = await readHistory(site);
  const latest = exists(history) ? history.at(-1) : undefined;
  // An auto-installed release that something else has installed is only used, so its objects are none of this plan's.
  if (latest && site.spec.autoInstalled && (!record?.handle || handle.borrowed) && !wasAutoInstalled(latest))
    return undefined;

  try {
    const revisions = await Promise.all(
      (latest ? currentRevisions(history) : []).map((each) => readContent(site, each)),
    );
    // Rendering an unchanged release again would show changes that are not there, if its chart has random values.
    const isUnchanged =
      latest !== undefined && (isAsDeclared(latest, site.spec) || isAsRecorded(latest, release, record));
    const crds = isUnchanged && (await areCrdsSettled(site, handle)) ? undefined : await crdsOf(site, attempt);
    const manifest = isUnchanged ? revisions.at(-1)?.manifest : await renderForPlan(site, attempt, revisions.at(-1));
    const all = await plannedMembers(site, manifest, crds?.map(({ object }) => object) ?? []);
    const members = isUnchanged ? all : withoutDeferredHooks(all);
    const before = isUnchanged ? members : await membersOf(site, ...revisions.map((each) => each.manifest));
    const fromFolder = crds ? crdHandleOf(site, crds) : handle.crds;
    const folder = fromFolder?.policy === 'skip' ? undefined : fromFolder;

    const kinds = kindsDefinedBy([...members.values()].map(({ object }) => object));
    release.contents = {
      covers: [...members.keys()],
      changes: [...(await crdChanges(site, crds ?? [], context)), ...compare(before, members)],
      provides: [
        ...kinds.map((kind) => kindKey(site.spec.cluster, kind)),
        ...(folder?.keys ?? []),
        ...(folder?.kinds ?? []),
      ],
    };
    renderings.set(release.spec, { before, members, clientSide: isClientSide(revisions.at(-1)), hidden });
    release.edges.push(...edgesOf(release, members, folder?.keys ?? []));
    return annotationWarnings([...all.values()], ({ ref }) => objectName(ref, release.name), true);
  } catch (error) {
    throw new Error(mask((error as Error).message, hidden));
  }
}

/**
 * The worker's secrets, and the values that the release imported last time. Returns undefined if it lacks some. If the
 * imports turn out to differ, the run replans after its applies.
 */
async function placeholderValues(
  spec: ReleaseSpec,
  record: ThingRecord | undefined,
  context: ExpandContext,
): Promise<JsonObject | undefined> {
  const used = importsUsedIn(spec.values);
  const secrets = secretsUsedIn(spec.values).map((name) => [secretKey(name), readSecret(name)] as const);
  const imports = used.filter((name) => !secrets.some(([key]) => key === name));
  const last = (imports.length > 0 && record && (await context.importsOf?.(record))) || {};
  const values = Object.fromEntries(Object.entries(last).filter(([name]) => imports.includes(name)));
  if (imports.length > 0 && Object.keys(values).length === 0) return undefined;
  for (const [key, secret] of secrets) {
    if ('missing' in secret) return undefined;
    values[key] = secret.value;
  }
  return values;
}

/** Whether the newest revision is the one that the last apply of this very spec left. */
const isAsRecorded = (latest: Revision, { facts }: Release, record: ThingRecord | undefined): boolean =>
  record?.state === 'ready' &&
  record.facts?.digest === facts.digest &&
  (record.handle as ReleaseHandle | undefined)?.revision === latest.number &&
  latest.status === 'deployed' &&
  isOwnAttempt(latest);

function compare(before: Map<string, Member>, after: Map<string, Member>): ContentChange[] {
  return [...new Map([...before, ...after])].flatMap(([key, { ref }]): ContentChange[] => {
    const [old, now] = [before.get(key)?.object, after.get(key)?.object];
    if (isDeepStrictEqual(old, now)) return [];
    return [{ key, object: objectName(ref), change: !old ? 'create' : !now ? 'drop' : 'update' }];
  });
}

async function crdChanges(site: Site<ReleaseSpec>, crds: Member[], context: ExpandContext): Promise<ContentChange[]> {
  if (crds.length === 0) return [];
  const keys = crds.map(({ key }) => key);
  const { installation } = context;
  const own = [...context.recorded.values()].flatMap(({ key, name, covers = [] }) =>
    keys.filter((crd) => crd === key || covers.includes(crd)).map((crd) => ({ key: crd, item: name, installation })),
  );
  const planned = await planCrds(site, crds, [...own, ...((await context.foreignClaims?.(keys)) ?? [])]);
  return planned.map(({ member: _, ...change }) => change);
}

function edgesOf({ spec }: Release, members: Map<string, Member>, crds: string[]): Edge[] {
  // An imported value can change in this run, and with it the objects that the release refers to. So the edges of a
  // release with imports are only guesses, and hold no orphan until its apply has confirmed them.
  const isCertain = importsUsedIn(spec.values).length === 0;
  const edges = outsideEdges(members).map(
    ({ to, why, only, inferred }): Edge => ({ to, why, only, inferred: isCertain ? inferred : 'guess' }),
  );
  return [...edges, ...crds.map((to): Edge => ({ to, inferred: 'reference', why: 'has it in its crds/ folder' }))];
}
