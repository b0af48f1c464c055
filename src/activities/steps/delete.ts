import type { ThingRecord } from '../../model/core/index.js';
import { at, isAbandoned, PermanentError, withFields } from '../../model/core/index.js';
import { aliases, coverers, readRecords, type StoredClaim, sharers } from '../../store/index.js';
import { orphanNode } from './claims.js';
import { passOnNeeds } from './inheritance.js';
import { type Beginning, keysOf, logItems, type PhaseRules, type Work } from './turn.js';
import { stillUsed } from './users.js';

/**
 * Whether a record that covers a thing can be left with it. One whose step did not finish may never have taken the
 * thing, and an orphan would delete what was to be left in place.
 */
const takesOver = ({ run, plan }: Work, { installation, record }: StoredClaim, isLeft = false): boolean =>
  record.state === 'ready' &&
  !(isLeft && installation === run.installation && orphanNode(plan, record.key) !== undefined);

function toDelete(record: ThingRecord): ThingRecord {
  const { spec, imports, values } = record.latest ?? record;
  return withFields(record, { spec, imports, values, latest: undefined, state: 'deleting' });
}

export const deleting: PhaseRules = {
  keyOf: (plan, node) => at(plan.orphans, node),

  async begin(work, tx, nodes, known, scope) {
    const { run, plan } = work;
    const { installation } = run;
    const keys = nodes.map((node) => at(plan.orphans, node));
    const own = await readRecords(tx, installation, keys);
    const needers = [...own.values()].flatMap(({ neededBy = [] }) => neededBy);
    const present = await readRecords(tx, installation, needers);
    const shared = await sharers(tx, installation, keys);
    const covered = await coverers(tx, keys);
    const aliased = await aliases(tx, installation, keys);
    const used = await stillUsed(work, tx, scope, [...own.values()]);

    const { turns, decided }: Beginning = { turns: [], decided: new Map() };
    const released = new Map<string, ThingRecord>();
    const abandoned = new Map<string, ThingRecord>();
    // Two orphans that are one thing must not each leave it to the other.
    const stands = (claim: StoredClaim): boolean =>
      claim.installation !== installation || !(released.has(claim.record.key) || claim.record.key === claim.key);

    for (const node of nodes) {
      const key = at(plan.orphans, node);
      const before = own.get(key);
      const needer = before?.neededBy?.map((other) => present.get(other)).find(Boolean);
      const isLeft = before && (isAbandoned(before) || at(plan.graphs.delete, node).kind === 'abandon');
      const doubtful = covered.at(key).find((cover) => !takesOver(work, cover, isLeft));
      const claim = [shared, covered, aliased].flatMap((claims) => claims.at(key)).find(stands);
      if (!before) {
        decided.set(node, { outcome: 'abandoned', reason: 'it was forgotten' });
      } else if (needer) {
        decided.set(node, { outcome: 'held', reason: `${needer.name} still depends on it` });
      } else if (doubtful) {
        decided.set(node, { outcome: 'held', reason: `it is also part of ${doubtful.record.name}` });
      } else if (claim) {
        released.set(key, before);
        decided.set(node, { outcome: 'released' });
      } else if (isLeft) {
        abandoned.set(key, before);
        decided.set(node, { outcome: 'abandoned' });
      } else if (used.has(key)) {
        decided.set(node, { outcome: 'held', reason: used.get(key) });
      } else {
        turns.push({ node, before, record: toDelete(before), adopt: false, underWay: false });
      }
    }

    await passOnNeeds({ store: work.runtime.store, installation }, tx, [...released.values()], shared);
    await logItems(work, tx, 'items.released', [...released.values()], { drop: [...released.keys()] });
    await logItems(work, tx, 'items.abandoned', [...abandoned.values()], { drop: [...abandoned.keys()] });
    const starting = turns.filter(({ before }) => before?.state !== 'deleting').map(({ record }) => record);
    await logItems(work, tx, 'items.deleting', starting, { deleting: keysOf(starting) });
    // What an earlier run left stuck is under way again, so joiners may wait for it.
    const revised = turns
      .filter(({ node, before }) => before?.latest || (before?.stuck && !known.has(node)))
      .map(({ record }): ThingRecord => ({ ...record, stuck: undefined }));
    await logItems(work, tx, 'items.deleting', revised, { put: revised });
    return { turns, decided };
  },

  async call(provider, step) {
    const answer = await provider.delete(step);
    if (answer === 'gone') return { outcome: 'deleted' };
    if (typeof answer === 'object' && answer !== null) {
      if ('pending' in answer) return { outcome: 'pending', reason: answer.pending };
      if ('held' in answer) return { outcome: 'held', reason: answer.held };
      if ('abandoned' in answer) return { outcome: 'abandoned', reason: answer.abandoned };
    }
    throw new PermanentError(
      `the ${provider.type} provider's delete must answer 'gone', or pending, held or abandoned`,
    );
  },

  async end(work, tx, ended) {
    const recordsThat = (outcome: string): ThingRecord[] =>
      ended.filter(({ state }) => state.outcome === outcome).map(({ turn }) => turn.record);
    for (const outcome of ['deleted', 'abandoned'] as const) {
      const records = recordsThat(outcome);
      await logItems(work, tx, `items.${outcome}`, records, { drop: keysOf(records) });
    }
    const staying = ended.filter(({ state }) => state.outcome === 'held' || state.outcome === 'stuck');
    const fresh = await readRecords(tx, work.run.installation, keysOf(staying.map(({ turn }) => turn.record)));
    const { installation, workflowId } = work.run;
    for (const { turn, state } of staying) {
      const record = fresh.get(turn.record.key);
      if (!record) continue;
      const { outcome, reason } = state;
      // A held thing is untouched, unless an earlier attempt had begun on it.
      const now: ThingRecord =
        outcome === 'held' ? { ...record, state: turn.before?.state ?? 'ready' } : { ...record, stuck: reason };
      const type = outcome === 'held' ? 'items.held' : 'item.stuck';
      await work.runtime.store.append(tx, {
        type,
        installation,
        workflowId,
        items: [record.name],
        reason,
        change: { put: [now] },
      });
    }
  },
};
