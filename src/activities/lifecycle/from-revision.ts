// A run that takes its declaration from a revision: `resume`, `skip`, `approve` or `rollback` with no run under way.

import { Context } from '@temporalio/activity';
import { at, type Problem } from '../../model/core/index.js';
import { type Options, optionsSchema } from '../../model/input/index.js';
import { hasStep } from '../../model/plan/index.js';
import {
  type Choice,
  type InPass,
  pickStuck,
  type RevisionFacts,
  revisionToRestore,
  revisionToResume,
  type SignalPayload,
  signalFault,
  stuckObjection,
  waitsForPerson,
} from '../../model/run/index.js';
import {
  asRevision,
  newestRun,
  type RunRow,
  readRecords,
  readRevisions,
  readSnapshot,
  revisionFactsOf,
  type StoredRevision,
} from '../../store/index.js';
import type { Input, Origin } from '../planning/input.js';
import { reportOfRun } from '../reports.js';
import { unknownInstallationProblem } from '../requests/refused.js';
import type { Runtime } from '../runtime.js';
import { withMembers } from '../steps/unit.js';
import { compareRevisions, inputOf } from './compare-revisions.js';
import { liveRuns } from './live-runs.js';
import { correctedSpec, recordSignal } from './signals.js';

const DEFAULTS: Record<string, unknown> = optionsSchema.parse({});

export function factsOfInput({ options, origin }: Input): RevisionFacts {
  const mode = options.destroy ? 'destroy' : 'apply';
  if (options.expire) return { mode, request: options.requestHash, isExpiry: true, resumes: origin?.resumes };
  return { mode, request: options.requestHash, resumes: origin?.resumes, restores: origin?.restores };
}

/** Replaces the input of a run that has `fromRevision` with that revision's. Returns other inputs unchanged. */
export async function resolveRevision(runtime: Runtime, input: Input): Promise<Input | Problem[]> {
  const { fromRevision, mode, ...options } = input.options;
  if (!fromRevision) return input;
  const { action, to } = fromRevision;
  const payload = (fromRevision.payload ?? {}) as SignalPayload;
  const fault = signalFault(action, payload);
  if (fault) return [{ message: `the input: ${fault}` }];

  const { name } = input.installation;
  const [working] = (await liveRuns(runtime, Context.current().client, name)).filter(
    ({ state }) => !waitsForPerson(state),
  );
  if (working && mode !== 'plan' && to === undefined) {
    return [
      { code: 'run-under-way', message: `a run of ${name} is under way on ${working.runner}; wait until it has ended` },
    ];
  }
  const revisions = await readRevisions(runtime.store.db, name);
  const { state, records } = await readSnapshot(runtime.store.db, name);
  if (revisions.length === 0 && !state.exists) return [unknownInstallationProblem(name)];
  if (to === undefined && (action === 'rollback' || revisions.at(-1)?.undone))
    await compareRevisions(runtime, revisions);
  const expiry = action === 'rollback' ? undefined : await unfinishedExpiry(runtime, name, payload);
  const choice: Choice | Problem = expiry
    ? { source: expiry, resumes: expiry.number }
    : action === 'rollback'
      ? revisionToRestore(revisions, to)
      : revisionToResume(revisions, name);
  if (!('source' in choice)) return [choice];
  const { source, resumes, restores } = choice;
  const stored = await inputOf(runtime, (source as StoredRevision).row);
  const isSameRun = source.number === resumes;
  const origin: Origin = { action, payload, resumes, restores };
  origin.chartVersions = source.chartVersions ?? stored.origin?.chartVersions;
  origin.chartSpecs = source.chartSpecs ?? stored.origin?.chartSpecs;

  const stuck = records.filter((record) => record.stuck !== undefined);
  const objection = await objectionTo(runtime, origin, expiry ?? (revisions.at(-1) as StoredRevision), stuck);
  if (objection) return [{ code: 'nothing-to-do', message: `${action} does not apply: ${objection}` }];
  if (namesItems(payload)) origin.named = pickStuck(stuck, payload).picked.map(({ key }) => key);
  const corrected = await correctedSpec(runtime, name, payload, origin.named ?? []);
  if (typeof corrected === 'string') return [{ message: `${action} does not apply: ${corrected}` }];
  const earlierSkips = (isSameRun && stored.origin?.skips) || [];
  origin.skips = earlierSkips.filter((key) => !origin.named?.includes(key));
  if (action === 'skip') origin.skips.push(...(origin.named ?? []));

  const given = Object.entries(options).filter(([key, value]) => !isDefault(key, value));
  const inherited = isSameRun ? optionsToResume(stored.options, source.hasBegun) : optionsToRestore(stored.options);
  const merged = { ...inherited, ...Object.fromEntries(given), ...(mode === 'plan' && { mode }) };
  return { installation: stored.installation, options: merged, origin, kept: stored.kept };
}

/** The newest run, if it is an expiry with work left. One that was cancelled goes on only for stuck items that are named. */
async function unfinishedExpiry(
  { store }: Runtime,
  name: string,
  payload: SignalPayload,
): Promise<StoredRevision | undefined> {
  const row = await newestRun(store.db, name);
  if (!row || !revisionFactsOf(row).isExpiry) return undefined;
  const isLeftOver =
    waitsForPerson(row.state) || row.state === 'failed' || (row.state === 'cancelled' && namesItems(payload));
  return isLeftOver ? asRevision(row) : undefined;
}

const isDefault = (key: string, value: unknown): boolean => JSON.stringify(value) === JSON.stringify(DEFAULTS[key]);

/** Whether the payload is about stuck orphans, as opposed to only saying who sent it and why. */
const namesItems = ({ reason, sender, id, planId, items, ...corrections }: SignalPayload): boolean =>
  Boolean(items?.length) || Object.keys(corrections).length > 0;

/** Also fills in the plan that an `approve` means. */
async function objectionTo(
  runtime: Runtime,
  { action, payload }: Origin,
  newest: StoredRevision,
  stuck: { name: string }[],
): Promise<string | undefined> {
  if (action === 'approve') {
    if (newest.state !== 'awaiting-approval') return `revision ${newest.number} is ${newest.state}`;
    const { planId } = await reportOfRun(runtime, newest.row);
    payload.planId ??= planId;
    return payload.planId === planId ? undefined : `the plan is ${planId}, not ${payload.planId}`;
  }
  return namesItems(payload) ? stuckObjection(stuck, payload) : undefined;
}

/** A revision that has begun has used up its consent to move to another cluster. */
function optionsToResume({ expectPlan, requestHash, ...options }: Options, hasBegun: boolean): Options {
  return { ...options, allowRetarget: options.allowRetarget && !hasBegun };
}

/** What a person agreed to for the old run is no consent for this one, and the recorded scope stays. */
export function optionsToRestore({ scope, ...options }: Options): Options {
  const { adopt, allowMassDeletion, onFailure, replace, grace } = DEFAULTS as Options;
  return { ...optionsToResume(options, true), adopt, allowMassDeletion, onFailure, replace, grace };
}

/** Returns undefined for a run that has a declaration of its own. */
export async function originOf(runtime: Runtime, row: RunRow): Promise<Origin | undefined> {
  const { resumes, restores } = revisionFactsOf(row);
  if (resumes === undefined && restores === undefined) return undefined;
  return (await inputOf(runtime, row)).origin;
}

/** Does what the signal would have done to the earlier run, before the first step of the new one. */
export async function actOnOrigin(runtime: Runtime, { run, pass }: InPass, origin: Origin): Promise<void> {
  const { orphans, graphs } = await runtime.plans.get(pass.plan);
  const records = await readRecords(runtime.store.db, run.installation, origin.named ?? []);
  // A release of an earlier store format was stuck as a whole, so a finalizer is meant for its members.
  const stuck = origin.payload.finalizer
    ? await withMembers(runtime.store.db, run.installation, [...records.values()])
    : [];
  const named = new Set([...(origin.named ?? []), ...stuck.map(({ key }) => key)]);
  const nodes = orphans.flatMap((key, node) => (named.has(key) && hasStep(at(graphs.delete, node)) ? node : []));
  await recordSignal(runtime, { run, pass, name: origin.action, payload: origin.payload, nodes });
}
