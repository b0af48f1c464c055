import { at, GROUP, headsOf, type ThingRecord } from '../../model/core/index.js';
import { shownNames } from '../../model/plan/index.js';
import {
  type ApplyStep,
  type Background,
  listRetired,
  type PassRef,
  type RunRef,
  type StoredPlan,
} from '../../model/run/index.js';
import {
  notePass,
  readState,
  requireLease,
  type StepState,
  setInherited,
  updateRun,
  writeSteps,
} from '../../store/index.js';
import type { Runtime } from '../runtime.js';
import { type Draft, hashOfGoal } from './draft.js';
import { chartsIn } from './earlier-charts.js';

/** Records the snapshot and the plan. Returns undefined if the inventory has changed since the draft was made. */
export function commit(
  { store, plans }: Runtime,
  run: RunRef,
  number: number,
  draft: Draft,
): Promise<PassRef | undefined> {
  const { snapshot, goal, planned, report } = draft;
  const generation = snapshot.state.generation + 1;
  const written = [
    ...new Map([...(goal.found ?? []), ...planned.records].map((record) => [record.key, record])).values(),
  ];
  return store.writeIn({ installation: run.installation, keys: newKeys(draft, written) }, async (tx) => {
    const row = await requireLease(tx, run);
    if (row.passes >= number) return { number, plan: row.plan as string };
    if ((await readState(tx, run.installation)).version !== snapshot.version) return undefined;

    const background: Background = draft.background ?? {
      state: snapshot.state,
      records: snapshot.records,
      declaredKeys: goal.items.map(({ key }) => key),

      moves: [...goal.moves],
    };
    await store.blobs.putAll(tx, goal.specs ?? new Map());
    const plan = await plans.put(
      tx,
      toStored(draft, generation, await store.blobs.put(tx, JSON.stringify(background))),
    );
    const oldOrders =
      planned.oldOrders.length > 0 ? await store.blobs.put(tx, JSON.stringify(planned.oldOrders)) : undefined;
    await store.append(tx, {
      type: 'run.planned',
      installation: run.installation,
      workflowId: run.workflowId,
      details: {
        pass: draft.kind,
        planId: report.planId,
        create: report.create.length,
        update: report.update.length,
        delete: shownNames(planned.deletions.nodes, planned.deletions.waves.flat()).length,
        waves: planned.deletions.waves.length,
        ...(report.replace?.length && { replace: report.replace }),
      },
      change: { drop: [...goal.moves.keys()], put: written, state: { ...draft.state, generation, oldOrders } },
    });
    await setInherited(tx, run.installation, false);
    const whole = draft.input && { input: await store.blobs.put(tx, JSON.stringify(draft.input)) };
    await updateRun(tx, run.id, { state: 'running', passes: number, plan, finished_waves: 0, ...whole });
    await notePass(tx, run.id, {
      generation,
      moves: goal.moves,
      planned: {
        namespace: draft.state.namespace,
        context: draft.state.context,
        ...chartsIn(goal),
        ...(whole && { declares: hashOfGoal(draft) }),
      },
      isRollback: draft.kind === 'rollback',
    });
    const asked = draft.finalizers ? stepsWithFinalizers(draft, draft.finalizers) : [];
    await writeSteps(tx, { run: run.id, pass: number, phase: 'delete' }, asked);
    return { number, plan };
  });
}

/** The things that the commit claims under a new key: those that have moved, or were found. */
function newKeys({ snapshot, goal }: Draft, written: ThingRecord[]): string[] {
  if (written.length === 0) return [];
  const recorded = new Set(snapshot.records.map(({ key }) => key));
  for (const { key } of goal.found ?? []) recorded.delete(key);
  return written.flatMap(({ key, type }) => (type === GROUP || recorded.has(key) ? [] : key));
}

function stepsWithFinalizers({ snapshot, planned }: Draft, finalizers: ReadonlyMap<string, string>): StepState[] {
  const heads = headsOf(snapshot.records);
  return planned.deletions.keys.flatMap((key, node) => {
    const finalizer = finalizers.get(heads.get(key) ?? key);
    return finalizer ? { node, outcome: 'retrying', failures: 0, finalizer } : [];
  });
}

function toStored(draft: Draft, generation: number, background: string): StoredPlan {
  const { kind, options, goal, planned, report, snapshot } = draft;
  const { applies, deletions } = planned;
  const withOldEdges = new Set(planned.withOldEdges);
  const groups = new Set(snapshot.records.filter(({ type }) => type === GROUP).map(({ key }) => key));
  const dates = new Map(snapshot.records.flatMap(({ key, retired }) => (retired ? [[key, retired.until]] : [])));
  for (const key of planned.heldGroups) groups.delete(key);
  return {
    format: 3,
    kind,
    generation,
    options,
    // A draft lists what will be abandoned. A run lists what has been, so its list starts empty.
    report: { ...report, state: 'running', abandoned: kind === 'follow-up' ? report.abandoned : [] },
    graphs: { apply: applies.nodes, delete: deletions.nodes },
    applies: applies.actions.map((action, node): ApplyStep | null => {
      const item = at(goal.items, at(applies.items, node));
      return (
        action && { item, action, arrival: goal.arrivals.get(item.key), mayReplace: draft.mayReplace?.get(item.key) }
      );
    }),
    orphans: deletions.keys,
    looseGroups: [...deletions.keys.keys()].filter((node) => groups.has(at(deletions.keys, node))),
    finalEdges: goal.items.filter(({ key }) => withOldEdges.has(key)).map(({ key, edges }) => [key, edges]),
    grace: goal.retiring?.grace,
    retiring: [...planned.retired].filter(([key, { until }]) => dates.get(key) !== until),
    takenBack: planned.takenBack,
    expiring: [...new Set([...(draft.expiring ?? []), ...listRetired(snapshot.records, 0).map(({ item }) => item)])],
    hooks: goal.items.filter(({ role }) => role === 'hook'),
    abandoned: [...(goal.abandoned ?? [])],
    unapproved: draft.unapproved,
    background,
  };
}
