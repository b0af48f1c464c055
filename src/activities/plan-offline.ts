import type { ThingRecord } from '../model/core/index.js';
import { cycleProblems } from '../model/declare/index.js';
import {
  combine,
  durationMs,
  type ExpandContext,
  graceSchema,
  type OptionsInput,
  optionsSchema,
} from '../model/input/index.js';
import { DEFAULT_GRACE, type Goal, graceOf, type Planned } from '../model/plan/index.js';
import { describePlan, emptyReport, type ReconcileInput, type RunReport } from '../model/run/index.js';
import { adaptProviders } from '../providers/contract/index.js';
import { builtInProviders } from '../providers/index.js';
import type { Snapshot } from '../store/index.js';
import { setting } from '../support/index.js';
import { declare } from './planning/declaration.js';
import type { NewGraph } from './planning/declared.js';
import { planFor } from './planning/draft.js';
import { forecast } from './planning/forecast.js';
import type { Prepared } from './planning/goal.js';
import { withRetired } from './planning/retire.js';
import type { StoredSpec } from './planning/specs.js';
import { changedParameters, flattenInput, hashParameters, typesOf } from './planning/update.js';
import { versionsThatChange } from './planning/versions.js';

type Installation = ReconcileInput['installation'];

export const BEFORE = '--from';

/**
 * Plans the update from `before` to `after` as if `before` had been applied, with no store and no cluster. The given
 * parameters apply only to `after`. The path of a problem in `before` starts with `BEFORE`.
 */
export async function planOffline(before: Installation, after: Installation, given: OptionsInput): Promise<RunReport> {
  const providers = adaptProviders(builtInProviders({ allowCommands: true }));
  const options = optionsSchema.parse({ ...given, mode: 'plan' });
  const { namespace, context, createNamespace } = options;
  const installation = after.name;
  const usual = graceSchema.catch(DEFAULT_GRACE).parse(setting('COPPICE_GRACE'));
  const grace = graceOf(options, durationMs(String(usual)), Date.now());
  const declareOn = async (records: ThingRecord[], old: NewGraph | undefined, flat: typeof oldFlat) => {
    const texts = new Map([...(old?.things.values() ?? [])].map(({ item, specText }) => [item.spec, specText]));
    const stored = (hash: string | undefined): StoredSpec => JSON.parse(texts.get(hash) || '{"spec":null}');
    const expanding: ExpandContext = {
      installation,
      namespace,
      context,
      createNamespace,
      offline: true,
      recorded: new Map(records.map((record) => [record.key, record])),
      specsOf: async (wanted) => wanted.map(({ spec }) => stored(spec).spec),
    };
    const declaration = await declare(providers, flat, expanding);
    const state = { generation: 1, exists: true, parameters: {} };
    const snapshot: Snapshot = { state, version: 0, records };
    const load = async (hashes: string[]) => new Map(hashes.map((hash) => [hash, stored(hash)]));
    const changes = new Map(await versionsThatChange(load, declaration, expanding.recorded));
    const goal: Goal = { ...declaration, changes, findings: new Map(), arrivals: new Map(), retiring: { grace } };
    const planOf = (prepared: Prepared): Planned => planFor(providers, prepared.snapshot, [], prepared.goal);
    const asked = { goal, snapshot, context: expanding };
    const declared = new Set(goal.items.map(({ key }) => key));
    const deleting = records.filter(({ key }) => !declared.has(key));
    const forecasts = await forecast(providers, deleting, {
      ...expanding,
      claims: async () => [],
      applied: async () => [],
    });
    const planned = planOf(
      withRetired(providers, asked, { forecasts, deleting, isShared: () => false, planOf }) ?? asked,
    );
    const problems = [...declaration.problems, ...cycleProblems(declaration, planned)];
    return { declaration, snapshot, goal, planned, problems };
  };

  const oldFlat = flattenInput(providers, { installation: before, options: optionsSchema.parse({ context }) });
  const last = { installation: before, options: optionsSchema.parse({ createNamespace }) };
  const choosing = options.only && { only: options.only, types: typesOf(providers), namespace };
  const combined = choosing && combine(last, { installation: after, options }, choosing);
  if (Array.isArray(combined)) return { ...emptyReport(installation, '', 'plan'), state: 'failed', problems: combined };
  const newFlat = flattenInput(providers, { installation: combined?.installation ?? after, options });
  const old = await declareOn([], undefined, oldFlat);
  const records = old.declaration.items.map((item): ThingRecord => ({ ...item, state: 'ready' }));
  const now = await declareOn(records, old.declaration, newFlat);

  const problems = [
    ...old.problems.map(({ message, at }) => ({
      message: `in --from: ${message}`,
      at: at?.map((path) => [BEFORE, ...path]),
    })),
    ...now.problems.map((problem) => combined?.inInput(problem) ?? problem),
  ];
  const base = { ...emptyReport(installation, '', 'plan'), store: 'none', notes: now.declaration.notes, problems };
  if (problems.length > 0) return { ...base, state: 'failed' };
  return {
    ...describePlan(base, now.snapshot, now.goal, now.planned),
    state: 'succeeded',
    changedParameters: changedParameters(hashParameters({ ...oldFlat, name: newFlat.name }), hashParameters(newFlat)),
  };
}
