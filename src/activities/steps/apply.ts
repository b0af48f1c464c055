import type { ThingRecord } from '../../model/core/index.js';
import { at, withFields } from '../../model/core/index.js';
import type { Found } from '../../model/input/index.js';
import type { ApplyStep } from '../../model/run/index.js';
import type { Db } from '../../store/index.js';
import { leaseHolder, readRecords, type StoredClaim, sharers } from '../../store/index.js';
import { canonicalJson } from '../../support/index.js';
import { differentSpec } from '../planning/observe.js';
import { importedValues, sameThing, toBlob } from '../planning/specs.js';
import { type Beginning, keysOf, logItems, type PhaseRules, type Verdict, type Work } from './turn.js';

const stepAt = ({ plan }: Pick<Work, 'plan'>, node: number): ApplyStep => at(plan.applies, node) as ApplyStep;

/** The record with what a provider has found out. An answer that names the thing also says whose it is. */
export function withFound(record: ThingRecord, found: Found = {}): ThingRecord {
  const { handle = record.handle, uid = record.uid, covers = record.covers } = found;
  const borrowed = found.borrowed ?? (found.uid ? false : record.borrowed);
  return withFields(record, { handle, uid, covers, borrowed: borrowed || undefined });
}

export const applying: PhaseRules = {
  keyOf: (plan, node) => stepAt({ plan }, node).item.key,

  async begin(work, tx, nodes, known) {
    const { runtime, run, plan } = work;
    const items = nodes.map((node) => stepAt(work, node).item);
    const keys = items.map(({ key }) => key);
    const own = await readRecords(tx, run.installation, keys);
    const shared = await sharers(tx, run.installation, keys);
    const imported = await importedValues(runtime.store, tx, run.installation, items);
    const { turns, decided }: Beginning = { turns: [], decided: new Map() };
    const settled: ThingRecord[] = [];
    const valueTexts = new Map<string, string>();

    for (const node of nodes) {
      const { item, action, arrival } = stepAt(work, node);
      const before = own.get(item.key);
      const claims = shared.at(item.key);
      const values = imported.get(item.key);
      if (values && 'missing' in values) {
        decided.set(node, { outcome: 'error', permanent: true, reason: values.missing });
        continue;
      }
      const hindrance = await awaitedDeletion(tx, claims);
      if (hindrance) {
        decided.set(node, hindrance);
        continue;
      }
      if (values) valueTexts.set(values.hash, values.text);
      const twins = claims.filter(({ record }) => sameThing(record, item) && record.values === values?.hash);
      const [claim] = claims;
      const mayReplace = plan.options.adopt || plan.kind === 'rollback';
      if (!before && claim && twins.length === 0 && !mayReplace) {
        decided.set(node, { outcome: 'error', permanent: true, reason: differentSpec(claim.installation) });
        continue;
      }

      const peer = (twins.find(({ record }) => record.state === 'ready') ?? claim)?.record;
      const { handle, uid, covers, borrowed, output, latest } = before ?? peer ?? {};
      const { adoptedIn, neededBy } = before ?? {};
      const kept = { handle, uid, covers, borrowed, output, latest, adoptedIn, neededBy };
      let record: ThingRecord = { state: 'ready', ...item, ...kept, values: values?.hash };
      if (!before && arrival) {
        record = { ...withFound(record, arrival.found), adoptedIn: arrival.adopted && plan.generation };
      }

      const isCurrent = before?.state === 'ready' && before.spec === item.spec && before.values === values?.hash;
      const joins =
        !before && peer?.state === 'ready' && twins.length > 0 && !runtime.providers.get(item.type)?.observe;
      if (joins || (isCurrent && (action === 'imports' || action === 'update'))) {
        decided.set(node, { outcome: joins ? 'applied' : 'unchanged' });
        if (canonicalJson(record) !== canonicalJson(before)) settled.push(record);
        continue;
      }
      turns.push({
        node,
        before,
        record: withFields(record, {
          edges: before?.edges ?? item.edges,
          state: 'applying',
          neverReady: before ? before.neverReady : true,
        }),
        isShared: claims.length > 0,
        adopt: plan.options.adopt || claims.length > 0 || arrival !== undefined,
        underWay: known.get(node)?.outcome === 'pending',
      });
    }
    await runtime.store.blobs.putAll(tx, valueTexts);
    await logItems(work, tx, 'items.applied', settled, { put: settled });
    const intents = turns.filter((turn) => !turn.underWay).map((turn) => turn.record);
    await logItems(work, tx, 'items.applying', intents, { put: intents });
    return { turns, decided };
  },

  async call(provider, step, underWay) {
    const answer = (await (underWay && provider.awaitReady ? provider.awaitReady(step) : provider.apply(step))) ?? {};
    if (answer.pending !== undefined) return { outcome: 'pending', reason: answer.pending, answer };
    return { outcome: answer.unchanged ? 'unchanged' : 'applied', answer };
  },

  async end(work, tx, ended) {
    const { runtime, run } = work;
    const keys = ended.map(({ turn }) => turn.record.key);
    const fresh = await readRecords(tx, run.installation, keys);
    const outputs = new Map<string, string>();
    const ready: ThingRecord[] = [];
    const unfinished: ThingRecord[] = [];
    for (const { turn, verdict, state } of ended) {
      const record = withFields(turn.record, { neededBy: fresh.get(turn.record.key)?.neededBy });
      if (state.outcome !== 'applied' && state.outcome !== 'unchanged') {
        if (verdict.answer) unfinished.push(record);
        continue;
      }
      const output = verdict.answer?.output === undefined ? undefined : toBlob(verdict.answer.output);
      if (output) outputs.set(output.hash, output.text);
      ready.push(
        withFields(record, {
          edges: stepAt(work, turn.node).item.edges,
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

/** A joiner waits for a deletion that is under way, and fails where that can only wait for a person. */
async function awaitedDeletion(tx: Db, claims: StoredClaim[]): Promise<Verdict | undefined> {
  const claim = claims.find(({ record }) => record.state === 'deleting');
  if (!claim) return undefined;
  const { installation, record } = claim;
  const what = `the installation ${installation} is deleting it as ${record.name}`;
  if (record.stuck) {
    const reason = `${what}, and that is stuck: ${record.stuck}; resume or skip it there, then apply again`;
    return { outcome: 'error', permanent: true, reason };
  }
  if (await leaseHolder(tx, installation)) return { outcome: 'busy', reason: what };
  return {
    outcome: 'error',
    permanent: true,
    reason: `${what}, and has not finished; run that installation again first`,
  };
}

/** Whoever is last deletes the thing, so all who share it must know where and what it is. */
async function tellSharers({ runtime, run }: Work, tx: Db, applied: ThingRecord[]): Promise<void> {
  const shared = await sharers(tx, run.installation, keysOf(applied));
  for (const own of applied) {
    const { key, handle, uid, covers, borrowed, spec, imports, values } = own;
    for (const { installation, record } of shared.at(key)) {
      const latest = sameThing(record, own) && record.values === values ? undefined : { spec, imports, values };
      const told = { ...record, handle, uid, covers, borrowed, latest };
      if (canonicalJson(told) === canonicalJson(record)) continue;
      await runtime.store.append(tx, {
        type: 'items.recorded',
        installation,
        items: [record.name],
        change: { put: [told] },
      });
    }
  }
}
