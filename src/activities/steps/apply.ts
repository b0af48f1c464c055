import { at, type ThingRecord, withFields } from '../../model/core/index.js';
import {
  type ApplyFacts,
  decideApply,
  joinsMadeThing,
  recordOfApplied,
  withFound,
} from '../../model/ownership/index.js';
import type { ApplyStep } from '../../model/run/index.js';
import { isObservable } from '../../providers/contract/index.js';
import { type Claims, type Db, leaseHolder, readRecords, sharers } from '../../store/index.js';
import { canonicalJson } from '../../support/index.js';
import { importedValues, toBlob } from '../planning/specs.js';
import { tellSharers } from './claims.js';
import { type Beginning, keysOf, logItems, type PhaseRules, type Work } from './operation.js';

const stepAt = ({ plan }: Pick<Work, 'plan'>, node: number): ApplyStep => at(plan.applies, node) as ApplyStep;

/** Loads the facts of each apply, and records what `decideApply` in model/ownership makes of them. */
export const applying: PhaseRules = {
  keyOf: (plan, node) => stepAt({ plan }, node).item.key,

  async begin(work, tx, nodes, known) {
    const { runtime, run, plan } = work;
    const items = nodes.map((node) => stepAt(work, node).item);
    const own = await readRecords(tx, run.installation, keysOf(items));
    const shared = await sharers(tx, run.installation, keysOf(items));
    const running = await runningDeleters(tx, shared);
    const imported = await importedValues(runtime.store, tx, run.installation, items);
    const { operations, decided }: Beginning = { operations: [], decided: new Map() };
    const settled: ThingRecord[] = [];
    const valueTexts = new Map<string, string>();

    for (const node of nodes) {
      const { item, action, arrival } = stepAt(work, node);
      const before = own.get(item.key);
      const found = imported.get(item.key);
      const values = found && 'hash' in found ? found : undefined;
      const facts: ApplyFacts = {
        declared: item,
        action,
        record: before,
        sharers: shared.at(item.key).map((claim) => ({ ...claim, isRunning: running.has(claim.installation) })),
        values: values?.hash,
        missingImport: found && 'missing' in found ? found.missing : undefined,
        mayOverwrite: plan.options.adopt || plan.kind === 'rollback',
        isObservable: isObservable(runtime.providers.get(item.type)),
      };
      const decision = decideApply(facts);
      if ('reason' in decision) {
        const { reason } = decision;
        decided.set(
          node,
          decision.action === 'wait' ? { outcome: 'busy', reason } : { outcome: 'error', permanent: true, reason },
        );
        continue;
      }

      if (values) valueTexts.set(values.hash, values.text);
      const record = recordOfApplied(facts, arrival, plan.generation);
      if (decision.action !== 'apply') {
        decided.set(node, { outcome: decision.action === 'join' ? 'applied' : 'unchanged' });
        if (canonicalJson(record) !== canonicalJson(before)) settled.push(record);
        continue;
      }
      operations.push({
        node,
        before,
        record: withFields(record, {
          edges: before?.edges ?? item.edges,
          state: 'applying',
          neverReady: before ? before.neverReady : true,
        }),
        isShared: facts.sharers.length > 0,
        adopt: plan.options.adopt || joinsMadeThing(facts) || arrival !== undefined,
        underWay: known.get(node)?.outcome === 'pending',
      });
    }
    await runtime.store.blobs.putAll(tx, valueTexts);
    await logItems(work, tx, 'items.applied', settled, { put: settled });
    const intents = operations.filter((operation) => !operation.underWay).map((operation) => operation.record);
    intents.push(...(await intentsOfHeads(work, tx, intents)));
    await logItems(work, tx, 'items.applying', intents, { put: intents });
    return { operations, decided };
  },

  async call(provider, step, underWay) {
    const answer = (await (underWay && provider.awaitReady ? provider.awaitReady(step) : provider.apply(step))) ?? {};
    if (answer.replan) return { outcome: 'held', reason: 'its members are planned again', answer };
    if (answer.pending !== undefined) return { outcome: 'pending', reason: answer.pending, answer };
    return { outcome: answer.unchanged ? 'unchanged' : 'applied', answer };
  },

  async end(work, tx, ended) {
    const { runtime, run } = work;
    const keys = ended.map(({ operation }) => operation.record.key);
    const fresh = await readRecords(tx, run.installation, keys);
    const outputs = new Map<string, string>();
    const ready: ThingRecord[] = [];
    const unfinished: ThingRecord[] = [];
    for (const { operation, verdict, state } of ended) {
      const record = withFields(operation.record, { neededBy: fresh.get(operation.record.key)?.neededBy });
      if (state.outcome !== 'applied' && state.outcome !== 'unchanged') {
        if (verdict.answer) unfinished.push(record);
        continue;
      }
      const output = verdict.answer?.output === undefined ? undefined : toBlob(verdict.answer.output);
      if (output) outputs.set(output.hash, output.text);
      ready.push(
        withFields(record, {
          edges: stepAt(work, operation.node).item.edges,
          output: output?.hash,
          state: 'ready',
          neverReady: undefined,
          latest: undefined,
        }),
      );
    }
    await runtime.store.blobs.putAll(tx, outputs);
    await logItems(work, tx, 'items.applied', ready, { put: ready });
    await logItems(work, tx, 'items.recorded', unfinished, { put: unfinished });
    await tellSharers(work, tx, ready);
  },
};

/** A unit is dirty from its first step to its last, so the intent to apply a base is also that of its head. */
async function intentsOfHeads({ run, plan }: Work, tx: Db, intents: ThingRecord[]): Promise<ThingRecord[]> {
  const keys = new Set(intents.flatMap(({ role, memberOf = '' }) => (role === 'base' ? memberOf : [])));
  if (keys.size === 0) return [];
  const known = await readRecords(tx, run.installation, [...keys]);
  return plan.applies.flatMap((step): ThingRecord[] => {
    if (!step || !keys.has(step.item.key)) return [];
    const { item, arrival } = step;
    const record = known.get(item.key) ?? withFound({ ...item, state: 'applying', neverReady: true }, arrival?.found);
    return [{ ...record, state: 'applying', adoptedIn: arrival?.adopted ? plan.generation : record.adoptedIn }];
  });
}

/** Returns the installations that are deleting one of these things and have a run under way. */
async function runningDeleters(tx: Db, shared: Claims): Promise<Set<string>> {
  const deleting = [...shared.values()].flat().filter(({ record }) => record.state === 'deleting');
  const running = new Set<string>();
  for (const installation of new Set(deleting.map((claim) => claim.installation))) {
    if (await leaseHolder(tx, installation)) running.add(installation);
  }
  return running;
}
