import { at, GROUP } from '../../model/core/index.js';
import type { ApplyStep, Background, PassRef, RunRef, StoredPlan } from '../../model/run/index.js';
import { notePass, readState, requireLease, setInherited, updateRun } from '../../store/index.js';
import type { Runtime } from '../runtime.js';
import type { Draft, Goal } from './draft.js';

/** Records the snapshot and the plan. Returns undefined if the inventory has changed since the draft was made. */
export function commit(
  { store, plans }: Runtime,
  run: RunRef,
  number: number,
  draft: Draft,
): Promise<PassRef | undefined> {
  const { snapshot, goal, planned, report } = draft;
  const generation = snapshot.state.generation + 1;
  return store.writeIn({ installation: run.installation, keys: newKeys(draft) }, async (tx) => {
    const row = await requireLease(tx, run);
    if (row.passes >= number) return { number, plan: row.plan as string };
    if ((await readState(tx, run.installation)).version !== snapshot.version) return undefined;

    const background: Background = draft.background ?? {
      state: snapshot.state,
      records: snapshot.records,
      declaredKeys: goal.items.map(({ key }) => key),
      absorbed: draft.contents?.absorbed,
      moves: [...goal.moves],
    };
    await store.blobs.putAll(tx, draft.specs);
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
        delete: planned.deletions.waves.flat().length,
        waves: planned.deletions.waves.length,
        ...(report.replace?.length && { replace: report.replace }),
      },
      change: { drop: [...goal.moves.keys()], put: planned.records, state: { ...draft.state, generation, oldOrders } },
    });
    await setInherited(tx, run.installation, false);
    await updateRun(tx, run.id, { state: 'running', passes: number, plan, finished_waves: 0 });
    await notePass(tx, run.id, {
      generation,
      moves: goal.moves,
      planned: { namespace: draft.state.namespace, chartVersions: chartVersionsIn(goal) },
      isRollback: draft.kind === 'rollback',
    });
    return { number, plan };
  });
}

/** The things that the commit claims under a new key: those that have moved, or left a release. */
function newKeys({ snapshot, planned }: Draft): string[] {
  if (planned.records.length === 0) return [];
  const recorded = new Set(snapshot.records.map(({ key }) => key));
  return planned.records.flatMap(({ key, type }) => (type === GROUP || recorded.has(key) ? [] : key));
}

function chartVersionsIn({ items }: Goal): Record<string, string> | undefined {
  const versions = items.flatMap(({ facts }) =>
    facts?.origin && facts.version ? [[facts.origin, facts.version]] : [],
  );
  return versions.length > 0 ? Object.fromEntries(versions) : undefined;
}

function toStored(draft: Draft, generation: number, background: string): StoredPlan {
  const { kind, options, goal, planned, report, snapshot } = draft;
  const { applies, deletions } = planned;
  const withOldEdges = new Set(planned.withOldEdges);
  const groups = new Set(snapshot.records.filter(({ type }) => type === GROUP).map(({ key }) => key));
  for (const key of planned.heldGroups) groups.delete(key);
  return {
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
    contents: draft.contents,
    undoing: goal.undoing,
    background,
  };
}
