// What the step of a head or a base does with the other records of its unit.

import pLimit from 'p-limit';
import {
  aboutMember,
  at,
  type DeclaredThing,
  isAbandoned,
  type Json,
  type ThingRecord,
} from '../../model/core/index.js';
import type { Claim } from '../../model/input/index.js';
import { withFound } from '../../model/ownership/index.js';
import type { ApplyStep, InventoryChange } from '../../model/run/index.js';
import type { Step, UnitAccess } from '../../providers/contract/index.js';
import { type Db, readRecords, requireLease, sharers } from '../../store/index.js';
import { contextFor } from '../planning/context.js';
import { forecast } from '../planning/forecast.js';
import { specsOf, toBlob } from '../planning/specs.js';
import { isDue, placeOf, tellSharers } from './claims.js';
import { keysOf, type Operation, type Work } from './operation.js';

/** The records of the members that these heads have edges to. */
export async function membersOf(db: Db, installation: string, heads: DeclaredThing[]): Promise<ThingRecord[]> {
  const keys = new Set(heads.map(({ key }) => key));
  const targets = heads.flatMap(({ edges }) => edges.flatMap(({ to, optional }) => (optional ? to : [])));
  const records = await readRecords(db, installation, [...new Set(targets)]);
  return [...records.values()].filter(({ memberOf = '' }) => keys.has(memberOf));
}

/** The records, and the members of those that are heads. What happens to a unit as a whole happens to all of these. */
export async function withMembers(db: Db, installation: string, records: ThingRecord[]): Promise<ThingRecord[]> {
  const members = await membersOf(db, installation, records);
  return [...new Map([...records, ...members].map((record) => [record.key, record])).values()];
}

/** `stepFor` makes a step of the same attempt for another record. */
export function unitAccess(
  work: Work,
  operation: Operation,
  stepFor: (operation: Operation, spec: Json) => Step<unknown>,
): UnitAccess {
  const { runtime, run, plan } = work;
  const { store, providers } = runtime;
  const { installation } = run;
  let waiting: { operation: Operation; spec: Json }[] | undefined;

  async function loadUnready(): Promise<NonNullable<typeof waiting>> {
    const head = (plan.applies[operation.node] as ApplyStep).item;
    const records = (await membersOf(store.db, installation, [head])).filter(({ unready, role }) => unready && !role);
    const specs = await specsOf(store, records);
    return records.map((record, index) => ({
      operation: { ...operation, record, before: record, adopt: false },
      spec: at(specs, index),
    }));
  }

  const isOrdinary = (known: ThingRecord | undefined): boolean =>
    known !== undefined &&
    known.role !== 'hook' &&
    placeOf(plan, known.key) === undefined &&
    !plan.hooks?.some(({ key }) => key === known.key);

  const record = (keys: string[], change: (tx: Db) => Promise<InventoryChange | undefined>): Promise<void> =>
    store.writeIn({ installation, keys }, async (tx) => {
      await requireLease(tx, run);
      const changed = await change(tx);
      if (changed)
        await store.append(tx, { type: 'items.recorded', installation, workflowId: run.workflowId, change: changed });
    });

  return {
    async awaitMembers() {
      waiting ??= await loadUnready();
      const polled = await pLimit(AT_ONCE).map(waiting, async (member) => {
        const { name, type } = member.operation.record;
        const about = (reason: string): string => aboutMember(operation.record.name, name, reason);
        const step = { ...stepFor(member.operation, member.spec), wait: true };
        const answer = await providers
          .get(type)
          ?.awaitReady?.(step)
          .catch((error: Error) => {
            throw Object.assign(error, { message: about(error.message) });
          });
        member.operation.record = withFound(member.operation.record, {
          ...answer,
          unready: answer?.pending !== undefined,
        });
        return { ...member, pending: answer?.pending === undefined ? undefined : about(answer.pending) };
      });
      const put = polled.flatMap(({ operation, pending }) => (pending === undefined ? operation.record : []));
      if (put.length > 0) await record(keysOf(put), async () => ({ put }));
      waiting = polled.filter(({ pending }) => pending !== undefined);
      return polled.find(({ pending }) => pending !== undefined)?.pending;
    },

    async whyMemberIsHeld() {
      const all = await membersOf(store.db, installation, [operation.record]);
      const shared = await sharers(store.db, installation, keysOf(all));
      const going = all.filter(
        (member) => !member.role && !isAbandoned(member) && !shared.has(member.key) && isDue(plan, member.key),
      );
      const claims = (keys: string[]): Promise<Claim[]> => stepFor(operation, null).claims(keys);
      const context = {
        ...contextFor(store, installation, [operation.record, ...all]),
        claims,
        applied: async () => [],
        since: work.since ?? Date.now(),
      };
      const { key, held } = (await forecast(providers, going, context)).find((each) => each.held) ?? {};
      return held && aboutMember(operation.record.name, going.find((member) => member.key === key)?.name ?? '', held);
    },

    isOrdinary: async (key) => isOrdinary((await readRecords(store.db, installation, [key])).get(key)),

    saveHook: (hookKey, object) =>
      record([object.key], async (tx) => {
        const { key, name, facts } = object;
        const known = (await readRecords(tx, installation, [key])).get(key);
        const declared = known ?? plan.hooks?.find((hook) => hook.key === hookKey);
        if (!declared || isOrdinary(known)) return undefined;
        const spec = await store.blobs.put(tx, toBlob({ spec: object.recordedSpec }).text);
        const { uid } = object;
        const intent = {
          state: uid ? 'ready' : 'applying',
          neverReady: uid ? undefined : true,
          handle: undefined,
        } as const;
        const put = [{ ...declared, ...(!known && { key, name }), ...intent, facts, spec, uid }];
        if (uid) await tellSharers(work, tx, put);
        return { put };
      }),

    dropHook: (key) =>
      record([key], async (tx) =>
        (await readRecords(tx, installation, [key])).get(key)?.role === 'hook' ? { drop: [key] } : undefined,
      ),
  };
}

const AT_ONCE = 32;
