import {
  type DeclaredThing,
  formatCount,
  GROUP,
  isStorable,
  type Json,
  LIMITS,
  moreCautious,
  type Problem,
} from '../../model/core/index.js';
import { findMoves, link } from '../../model/declare/index.js';
import { type ExpandContext, type FlatInstallation, type FlatItem, subjectOf } from '../../model/input/index.js';
import { type Provider, ProviderError, type Providers } from '../../providers/contract/index.js';
import { hashOf } from '../../support/index.js';
import type { NewGraph, NewThing } from './declared.js';
import { expandAll, type TypedExpansion } from './expand.js';
import { keepRecordedSpecs, secretParameters } from './secret-values.js';
import { type StoredSpec, toBlob } from './specs.js';
import { letTimersRun } from './timers.js';

export async function declare(providers: Providers, flat: FlatInstallation, context: ExpandContext): Promise<NewGraph> {
  const problems = [...flat.problems];
  await letTimersRun();
  const expansions = await expandAll(providers, flat.items, context, problems);
  await letTimersRun();
  const declaration = assemble(expansions, flat, context, problems);
  await letTimersRun();
  await keepRecordedSpecs(declaration, context);
  return declaration;
}

/** Joins what the providers have made of the items into one graph. */
export function assemble(
  expansions: TypedExpansion[],
  flat: Pick<FlatInstallation, 'items' | 'parameters' | 'innerParameters'>,
  context: ExpandContext,
  problems: Problem[],
): NewGraph {
  const notes = expansions.flatMap((expansion) => expansion.notes ?? []);
  const byPath = new Map(flat.items.map((item) => [item.path, item]));
  const secrets = secretParameters(flat);
  const things = new Map<string, NewThing>();
  for (const { provider, things: expanded } of expansions) {
    for (const thing of expanded) {
      // A thing whose key the store cannot take is left out, since even a query for that key would fail.
      if (!isStorable(thing.key)) {
        problems.push({ ...unstorable(thing), at: thing.at && [thing.at] });
        continue;
      }
      const owner = thing.item === undefined ? undefined : byPath.get(thing.item);
      const declared = ProviderError.naming(thing.name, () => toDeclared(provider, thing, owner, secrets));
      const first = things.get(thing.key);
      if (first) collapse(first, declared, problems, notes);
      else things.set(thing.key, declared);
    }
  }
  if (things.size > LIMITS.items) {
    problems.push({ message: `the installation has over ${formatCount(LIMITS.items)} items, the limit; split it` });
  }

  const providerGroups = expansions
    .flatMap((expansion) => expansion.groups ?? [])
    .map((group): DeclaredThing => ({ ...group, type: GROUP }));
  const moves = findMoves(things, context);
  const groups = link({ things, providerGroups, flatItems: flat.items, context, moves, problems, hashOf });
  const items = [...[...things.values()].map(({ item }) => item), ...groups];
  for (const { name } of items.filter(({ key }) => Buffer.byteLength(key) > LIMITS.keyBytes)) {
    const fault = `its path or identity is over ${formatCount(LIMITS.keyBytes)} bytes, the limit; shorten it`;
    problems.push({ message: `${subjectOf(name)}: ${fault}` });
  }
  for (const group of groups) if (!isStorable(group.key)) problems.push(unstorable(group));
  const clusters = expansions.flatMap((expansion) => expansion.clusters ?? []);
  return {
    things,
    items,
    moves,

    hints: expansions.flatMap((expansion) => expansion.hints ?? []),
    clusters,
    notes,
    problems,
  };
}

const unstorable = ({ name }: { name: string }): Problem => ({
  message: `item ${JSON.stringify(name)}: its name or identity has a NUL character or half of a Unicode surrogate pair; remove that`,
});

export function toDeclared(
  provider: Provider,
  thing: NewThing['thing'],
  owner: FlatItem | undefined,
  secrets: string[],
): NewThing {
  const spec = (thing.recordedSpec ?? thing.spec) as Json;
  let blob = toBlob({ spec });
  const inSpec = secrets.filter((secret) => blob.text.includes(JSON.stringify(secret).slice(1, -1)));
  if (inSpec.length > 0) blob = toBlob({ spec, secrets: inSpec } satisfies StoredSpec);
  const onOrphan =
    thing.onOrphan === 'confirm' ? moreCautious('confirm', owner?.onOrphan) : (thing.onOrphan ?? owner?.onOrphan);
  const item: DeclaredThing = {
    key: thing.key,
    name: thing.name,
    type: provider.type,
    edges: [],
    spec: blob.hash,
    digest:
      thing.digest ??
      (provider.essence || inSpec.length > 0 ? hashOf({ spec: provider.essence?.(thing.spec) ?? spec }) : undefined),
    onOrphan: onOrphan === 'delete' ? undefined : onOrphan,
    note: thing.note,
    deleteFirst: owner?.deleteFirst,
    attempts: owner?.attempts,
    timeoutMs: owner?.timeoutMs,
    graceMs: owner?.graceMs,
    facts: thing.facts,
  };
  return { item, thing, provider, specText: blob.text, owners: owner ? [owner] : [] };
}

function collapse(first: NewThing, copy: NewThing, problems: Problem[], notes: string[]): void {
  const at = [first.thing.at, copy.thing.at].filter((place) => place !== undefined);
  const again = first.item.name === copy.item.name ? 'twice' : `again as ${copy.item.name}`;
  if (first.item.spec !== copy.item.spec) {
    const fault = `it is declared ${again}, with different content; rename or remove one of the two`;
    problems.push({ message: `${subjectOf(first.item.name)}: ${fault}`, at });
  } else if (at.length === 2) {
    notes.push(`${first.item.name} is declared ${again}, with the same content, and counts once.`);
  }
  first.owners.push(...copy.owners.filter((owner) => !first.owners.includes(owner)));
  first.thing = { ...first.thing, edges: [...(first.thing.edges ?? []), ...(copy.thing.edges ?? [])] };
  // No `grace` stands for the run's, which is safer than 0.
  if ((copy.item.graceMs ?? 1) > (first.item.graceMs ?? 1)) first.item.graceMs = copy.item.graceMs;
  if (moreCautious(first.item.onOrphan, copy.item.onOrphan) !== first.item.onOrphan) {
    first.item.onOrphan = copy.item.onOrphan;
    first.item.note = copy.item.note;
  }
}
