import pLimit from 'p-limit';
import { isPermanent, listNames } from '../../model/core/index.js';
import type { PlannedApply, Preflight, PreflightContext } from '../../model/input/index.js';
import { connectTo } from '../api/connect.js';
import { ApiError, briefMessage, isMalformed } from '../api/errors.js';
import { leftoverOf } from '../delete/leftover.js';
import { kindKey } from '../live/scopes.js';
import { isCustomResource } from '../objects/kinds.js';
import { type KubeObject, type LiveObject, managerOf, type ObjectSpec, refOf } from '../objects/object.js';
import { textsAt } from '../objects/paths.js';
import { withoutNodePorts } from './addresses.js';
import { type Blocker, findBlockers } from './blockers.js';
import { dryRun, hasPlaceholders } from './dry-run.js';
import { immutableFields, immutableRefusal, mayReplace, namesObject } from './immutable.js';
import { EarlierSteps } from './outlook.js';
import { causeOfRefusal, type RefusalCause, whyNotServed } from './refusals.js';
import { lossOfReplacing, validateReplacement } from './replace.js';
import { claimsScaledAway, HIDDEN_CLAIMS } from './scale-down.js';
import { asSent, type Endpoint, isBare, ONLY_IF_ABSENT, send } from './send.js';
import { checkRewrite, droppedVersions, withDroppedVersions } from './stored-versions.js';
import type { Intent } from './update.js';

export interface ObjectApply extends PlannedApply<ObjectSpec>, Intent {
  /** An earlier run replaced the object, so a rollback may do that too. */
  wasReplaced?: boolean;
  /** The apply leaves the object as it is, if it exists. */
  isNeverUpdated?: boolean;
}

/** An object before and after its dry run. */
export interface Trial {
  live: LiveObject | undefined;
  after: KubeObject;
}

export interface ObjectPreflight extends Preflight {
  /** What the refusal or the warning is about. */
  cause?: RefusalCause | 'immutable' | 'unserved';
  trial?: Trial;
}

type Apply = ObjectApply;
/** `isUnread`: it is the read of the object that the server has refused. */
type Verdict = Omit<ObjectPreflight, 'key' | 'deleteFirst'> & { isUnread?: true };

const CONCURRENCY = 32;
const TIMEOUT_MS = 30_000;
/** How many new objects of each kind are checked when nobody reads the plan. */
const SAMPLE_SIZE = 25;

/** Dry-runs the creations and updates of a run, and finds what they replace and which orphans are in their way. */
export async function preflightObjects(applies: Apply[], context: PreflightContext): Promise<ObjectPreflight[]> {
  const outlook = new EarlierSteps(applies, context);
  const blockers = await findBlockers(applies, context);
  outlook.deletesFirst ||= blockers.size > 0;
  const checked = context.thorough ? applies : sampleOf(applies, outlook);
  const verdicts = new Map<Apply, Verdict | undefined>();
  let isReachable = true;
  await pLimit(CONCURRENCY).map(checked, async (apply) => {
    if (!isReachable || (!apply.isNew && apply.isNeverUpdated)) return;
    // A cluster or an API that does not answer refuses nothing for certain. The steps will retry.
    const unanswered = (error: unknown): undefined => {
      if (!(error instanceof ApiError)) isReachable = false;
    };
    verdicts.set(apply, await check(apply, blockers.at(apply.key), outlook, context).catch(unanswered));
  });
  if (context.thorough && isReadOnly([...verdicts.values()])) {
    for (const [apply, verdict] of verdicts) if (verdict?.cause === 'rights') verdicts.set(apply, UNCHECKED);
  }
  return applies.flatMap((apply) => {
    const { key } = apply;
    const deleteFirst = blockers.at(key).map(({ key, why }) => ({ key, why }));
    const consent = isNamed(apply, context) && { mayReplace: [key] };
    const verdict = verdicts.get(apply);
    return (verdict && verdict !== ACCEPTED) || consent || deleteFirst.length > 0
      ? [{ key, ...consent, ...verdict, deleteFirst }]
      : [];
  });
}

const ACCEPTED: Verdict = {};
const UNCHECKED: Verdict = { warning: 'this account may only read, so the server has not checked the change' };

/** Whether the account that plans may write nothing but read something. Another account then applies the plan. */
function isReadOnly(verdicts: (Verdict | undefined)[]): boolean {
  const answered = verdicts.filter((verdict) => verdict !== undefined && verdict.cause !== 'unserved') as Verdict[];
  return answered.every(({ cause }) => cause === 'rights') && answered.some(({ isUnread }) => !isUnread);
}

/** All updates, the first new objects of each kind, and one of each kind in each existing Namespace. */
function sampleOf(applies: Apply[], outlook: EarlierSteps): Apply[] {
  const counts = new Map<string, number>();
  const count = (id: string): number => counts.set(id, (counts.get(id) ?? 0) + 1).get(id) as number;
  return applies.filter(({ spec, isNew }) => {
    if (!isNew) return true;
    const ref = refOf(spec);
    const kind = kindKey(ref.cluster, ref);
    const isFirstThere = !outlook.createsNamespaceOf(ref) && count(`${kind}/${ref.namespace}`) === 1;
    return count(kind) <= SAMPLE_SIZE || isFirstThere;
  });
}

const isNamed = ({ name, spec }: Apply, { replace }: PreflightContext): boolean =>
  replace.some((text) => namesObject(text, refOf(spec), name));

async function check(
  apply: Apply,
  blockers: Blocker[],
  outlook: EarlierSteps,
  context: PreflightContext,
): Promise<Verdict | undefined> {
  const ref = refOf(apply.spec);
  const defined = outlook.definedVersions(ref);
  if (defined?.includes(ref.version) === false) {
    const advice =
      defined.length > 0
        ? `Use ${defined.join(' or ')}`
        : 'Write the definition as apiextensions.k8s.io/v1, and list that version under spec.versions with served: true';
    return {
      cause: 'unserved',
      refusal: `its CustomResourceDefinition does not serve version ${ref.version}. ${advice}`,
    };
  }
  // The server cannot check an object against a schema that it does not have yet.
  if (defined || outlook.registersApiOf(ref)) return undefined;
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const connection = await connectTo(apply.spec, signal);
  const resource = await connection.discovery.resource(ref);
  if (!resource) {
    if (outlook.installsKindOf(ref)) return undefined;
    const why = await whyNotServed(connection, ref);
    // Argo CD's way to say that something else will install the kind.
    const isExpected = /SkipDryRunOnMissingResource=true/.test(
      apply.spec.object.metadata.annotations?.['argocd.argoproj.io/sync-options'] ?? '',
    );
    const isInDoubt = isCustomResource(ref) && (isExpected || outlook.mayGainKind(apply.key));
    return { cause: 'unserved', [isInDoubt ? 'warning' : 'refusal']: why };
  }

  const freed = blockers.flatMap(({ address }) => address ?? []);
  const intent =
    freed.length > 0
      ? { ...apply, spec: { ...apply.spec, object: withoutNodePorts(apply.spec.object, freed) } }
      : apply;
  const unknown = new Set<string>();
  const onUnknown = (path: string): void => void unknown.add(path);
  const endpoint = { connection, resource, manager: managerOf(apply.spec), signal, onUnknown };
  let isRead = false;
  try {
    const live = apply.isNew ? undefined : await connection.get(resource, ref, { signal });
    isRead = true;
    // A Namespace that is only used is not written, and a terminating object is created anew.
    if (live && (live.metadata.deletionTimestamp || (ref.kind === 'Namespace' && isBare(intent.spec.object)))) return;
    // A dry run without the node ports would give a wrong diff.
    const showsDiffs = context.showsDiffs && freed.length === 0;
    const verdict = leavingOut(unknown, await checkWrite(endpoint, intent, live, { ...context, showsDiffs }));
    return live && !verdict?.refusal ? await withClaims(verdict, endpoint, intent, live, context) : verdict;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (causeOfRefusal(error) !== 'missing-namespace' || !outlook.createsNamespaceOf(ref)) {
      const verdict = verdictOn(error, intent, outlook);
      return verdict && !isRead ? { ...verdict, isUnread: true } : verdict;
    }
    const elsewhere = await refusalElsewhere(endpoint, intent);
    return elsewhere ? verdictOn(elsewhere, intent, outlook) : leavingOut(unknown, undefined);
  }
}

function leavingOut(unknown: Set<string>, verdict: Verdict | undefined): Verdict | undefined {
  if (unknown.size === 0) return verdict;
  return { note: `the server does not know ${[...unknown].join(', ')}, which will be left out`, ...verdict };
}

/** Adds what becomes of the claims that a StatefulSet no longer uses after its apply. */
async function withClaims(
  verdict: Verdict | undefined,
  endpoint: Endpoint,
  apply: Apply,
  live: LiveObject,
  { orphans }: PreflightContext,
): Promise<Verdict | undefined> {
  if (live.kind !== 'StatefulSet') return verdict;
  const templatesOf = (object: KubeObject): string[] => textsAt(object, 'spec.volumeClaimTemplates.metadata.name');
  const dropped = templatesOf(live).filter((name) => !templatesOf(apply.spec.object).includes(name));
  const left = dropped.map((name) => `${name}-${live.metadata.name}-*`);
  const isLeaving = async (key: string): Promise<boolean> => orphans.some((orphan) => orphan.key === key);
  const going = await claimsScaledAway(endpoint, apply, live, isLeaving);
  const letsGo = (going ?? []).flatMap((claim) => leftoverOf(claim, apply.spec.context, '').thing ?? []);
  return {
    ...(left.length > 0 && { note: `it leaves the claims ${listNames(left)} in place, with their data` }),
    ...(!going && { note: HIDDEN_CLAIMS }),
    ...verdict,
    ...(letsGo.length > 0 && { letsGo }),
  };
}

/** Throws the server's refusal, unless a replacement gets around it. */
async function checkWrite(
  endpoint: Endpoint,
  apply: Apply,
  live: LiveObject | undefined,
  context: PreflightContext,
): Promise<Verdict | undefined> {
  const { connection, resource, signal } = endpoint;
  const { object, settings } = apply.spec;
  if (live && droppedVersions(object, live).length > 0) return checkDropping(endpoint, apply, live);
  try {
    const after = await dryRun(endpoint, apply, live);
    // A terminating predecessor counts as absent and was not read, but the server's answer has its fields.
    return context.showsDiffs && !after.metadata.deletionTimestamp ? { trial: { live, after } } : ACCEPTED;
  } catch (error) {
    const fields = live && !hasPlaceholders(object) ? immutableFields(error, object, live) : [];
    if (!live || fields.length === 0) throw error;
    await validateReplacement(connection, { resource, live }, asSent(object, resource), signal);
    const ref = refOf(apply.spec);
    const isUndoing = context.isRollback && apply.wasReplaced;
    const consent = { named: isNamed(apply, context), general: settings?.replace || isUndoing };
    const loss = await lossOfReplacing(connection, ref, live, signal);
    if (!mayReplace(ref, object, live, consent, loss)) {
      return { cause: 'immutable', refusal: immutableRefusal(ref, fields, !apply.spec.release, loss) };
    }
    return { replace: [{ name: apply.name, losesData: loss }], mayReplace: [apply.key] };
  }
}

/** For a CRD that drops a stored version. The server would refuse it until its step has stored the objects again. */
async function checkDropping(endpoint: Endpoint, apply: Apply, live: LiveObject): Promise<Verdict> {
  const { spec } = apply;
  await dryRun(endpoint, { ...apply, spec: { ...spec, object: withDroppedVersions(spec.object, live) } }, live);
  return checkRewrite(endpoint, spec.object, live).then(
    (note) => ({ note }),
    (error: Error) => (isPermanent(error) ? { cause: 'invalid', refusal: error.message } : Promise.reject(error)),
  );
}

/** An object cannot be checked in a Namespace that does not exist yet. Its fields are just as invalid in another. */
async function refusalElsewhere(endpoint: Endpoint, { spec }: Apply): Promise<ApiError | undefined> {
  const { namespace } = endpoint.connection;
  const body = asSent(spec.object, endpoint.resource, { namespace, ...ONLY_IF_ABSENT });
  return send(endpoint, body, { dryRun: true }).then(
    () => undefined,
    (error: unknown) =>
      error instanceof ApiError && ['invalid', 'address'].includes(causeOfRefusal(error)) ? error : undefined,
  );
}

function verdictOn(error: ApiError, apply: Apply, outlook: EarlierSteps): Verdict | undefined {
  const cause = causeOfRefusal(error);
  const ref = refOf(apply.spec);
  if (cause === 'transient' || (cause === 'rights' && outlook.createsNamespaceOf(ref))) return undefined;
  // A placeholder may be what the server objects to.
  const isAboutValues = cause !== 'rights' && cause !== 'missing-namespace';
  const isUnknownField = isMalformed(error) && error.message.includes('field not declared in schema');
  if (isAboutValues && !isUnknownField && hasPlaceholders(apply.spec.object)) return undefined;
  const why =
    cause === 'missing-namespace'
      ? `its Namespace ${ref.namespace} does not exist. Declare it, or ${apply.spec.release ? 'set createNamespace' : 'pass --create-namespace'}`
      : `the server refuses it: ${briefMessage(error)}`;
  return {
    cause,
    isAboutContent: cause === 'invalid' && !isUnknownField,
    [outlook.isCertain(cause, apply) ? 'refusal' : 'warning']: why,
  };
}
