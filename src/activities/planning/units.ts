// Adds the members of units to a declaration, and to the inventory those that exist and have no record.

import { at, type Json, stringsIn, type ThingRecord, typeInKey } from '../../model/core/index.js';
import { type ContentChange, type ExpandContext, substituteImports } from '../../model/input/index.js';
import type { Head, Observation, OpenContext } from '../../providers/contract/index.js';
import type { Snapshot, Store } from '../../store/index.js';
import type { Runtime } from '../runtime.js';
import { withSecrets } from '../steps/secrets.js';
import type { NewGraph, NewThing } from './declared.js';
import { consult } from './expand.js';
import { importedValues, type StoredSpec, specsOf } from './specs.js';
import { UnitGraph } from './unit-graph.js';

export interface Opened {
  /** The inventory, with the members that were found. */
  records: ThingRecord[];
  /** The records among those that are new or have changed, and the texts of their specs by hash. */
  found: ThingRecord[];
  specs: Map<string, string>;
  observations: Map<string, Observation>;
  changes: Map<string, ContentChange[]>;
  /** By key, why a record is abandoned if it is an orphan. */
  abandoned: Map<string, string>;
  /** The keys of the members that keep their records as they are. */
  kept: string[];
  kinds?: ExpandContext['kinds'];
}

export interface Wishes extends Pick<OpenContext, 'isRollback' | 'adopt'> {
  /** Whether this plan must not apply the head with this key. */
  isLeft(key: string): boolean;
}

export async function openUnits(
  { store, providers }: Runtime,
  declaration: NewGraph,
  { records, state }: Snapshot,
  context: ExpandContext,
  wishes: Wishes,
): Promise<Opened> {
  const opened: Opened = {
    records,
    found: [],
    specs: new Map(),
    observations: new Map(),
    changes: new Map(),
    abandoned: new Map(),
    kept: [],
  };
  const declared = [...declaration.items];
  // A unit whose deletion has begun may have only members left.
  const types = new Set([...declared, ...records].map(({ type, memberOf }) => (memberOf ? typeInKey(memberOf) : type)));
  const openers = [...providers.values()].filter(({ type, open }) => open && types.has(type));
  if (openers.length === 0) return opened;
  const declaredOf: OpenContext['declaredOf'] = async (type) => {
    const own = declared.filter((item) => item.type === type && !item.memberOf);
    const things = own.flatMap(({ key }) => declaration.things.get(key)?.thing ?? []);
    if (things.length === own.length) return things;
    return (await specsOf(store, own)).map((spec, index) => ({ key: at(own, index).key, spec }));
  };
  const graph = new UnitGraph(providers, declaration, records, state.generation, wishes);
  for (const provider of openers) {
    const things = [...declaration.things.values()].filter(({ item }) => item.type === provider.type);
    const heads = await withValues(store, context.installation, things, wishes.isLeft);
    const asked = { ...context, ...wishes, declaredOf, store: store.id };
    // A pass of a run under way goes on in spite of problems, and must not take the members for orphans then.
    const opening = (await consult(declaration.problems, async () => provider.open?.(heads, asked))) ?? {
      members: [],
      unknown: heads.map(({ key }) => key),
    };
    graph.addFound(opening, opened.specs);
    opened.kept = opened.kept.concat(graph.addDeclared(opening));
    for (const [key, observation] of opening.observations ?? []) opened.observations.set(key, observation);
    for (const [key, changes] of opening.changes ?? []) opened.changes.set(key, changes);
    for (const [key, note] of opening.abandoned ?? []) opened.abandoned.set(key, note);
    if (opening.kinds?.size) opened.kinds = opening.kinds;
    declaration.hints = declaration.hints.concat(opening.hints ?? []);
    declaration.notes.push(...(opening.notes ?? []));
    declaration.problems.push(...(opening.problems ?? []));
  }
  return { ...opened, records: [...graph.recorded.values()], found: [...graph.found.values()] };
}

/** Fills in what the exporters have output so far. If that changes in the run, the unit's base has it plan again. */
async function withValues(
  store: Store,
  installation: string,
  things: NewThing[],
  isLeft: Wishes['isLeft'],
): Promise<Head<unknown>[]> {
  const items = things.map(({ item }) => item);
  const imported = await importedValues(store, store.db, installation, items);
  return things.map(({ item, thing, provider, specText }) => {
    const { key, name } = item;
    const spec = thing.spec as Json;
    const { secrets = [] }: Partial<StoredSpec> = specText ? JSON.parse(specText) : thing;
    const head = { key, name, at: thing.at, spec, resolved: undefined, filledIn: [], secrets };
    const found = imported.get(key) ?? { text: '{}' };
    if (isLeft(key) || 'missing' in found) return { ...head, isLeft: isLeft(key) };
    const values = withSecrets(JSON.parse(found.text), { ...item, state: 'applying' }, provider, spec);
    try {
      return { ...head, resolved: item.imports ? substituteImports(spec, values) : spec, filledIn: stringsIn(values) };
    } catch {
      // The step reports a value that does not fit its place, unless this run changes it first.
      return head;
    }
  });
}
