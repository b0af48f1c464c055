// Turns the needs in a scene into hints, which order the orphans of one plan.
import { MultiMap } from '../../model/core/index.js';
import type { LiveHint } from '../../model/plan/index.js';
import { type Entry, nameOf, type Scene } from '../live/scene.js';
import { isNamespace, isWebhookConfiguration } from '../objects/kinds.js';
import { callsOf } from '../order/api-extensions.js';
import { failsClosed, interceptedBy, patternsFor } from '../order/webhook-rules.js';
import { type Deletion, goingWith, hasStandIn } from './holds.js';
import { type LiveNeed, needsOf } from './needs.js';

/** By the key of an object, the keys of the orphans whose deletion removes it. */
export function removersIn(deletions: Deletion[]): MultiMap<string> {
  const removers = new MultiMap<string>();
  for (const deletion of deletions) for (const { key } of goingWith(deletion)) removers.add(key, deletion.root.key);
  return removers;
}

/** An orphan goes before all that it needs, also through objects that stay. */
export function hintsFor(scene: Scene, deletions: Deletion[]): LiveHint[] {
  const removers = removersIn(deletions);
  const nodesOf = ({ key }: Entry): string[] => removers.get(key) ?? [key];
  const [any] = deletions;
  const hints = needsBetween(scene, deletions, removers).flatMap((need) => {
    const isVital = need.type === 'controller' && need.holds && any && !hasStandIn(any, need);
    const otherwise = isVital ? tooEarly(need) : undefined;
    return nodesOf(need.from).flatMap((from) =>
      nodesOf(need.to).flatMap((to): LiveHint[] => {
        const subject = from === need.from.key ? '' : `takes along ${nameOf(need.from)}, which `;
        const object = to === need.to.key ? '' : `; "it" is ${nameOf(need.to)}, which this takes along`;
        return from === to ? [] : [{ from, to, why: subject + need.why + object, inferred: rankOf(need), otherwise }];
      }),
    );
  });
  return [...hints, ...ownedFirst(deletions, removers), ...interceptedFirst(deletions)];
}

/** In a cycle, a controller outranks a reference: what it finalizes can go while it runs, and at no other time. */
function rankOf({ type, holds }: LiveNeed): LiveHint['inferred'] {
  if (!holds || type === 'rights') return 'guess';
  return type === 'controller' ? undefined : 'reference';
}

const tooEarly = ({ from, to, why }: LiveNeed): string =>
  `${nameOf(to)} goes before it, by the order that was declared, and ${nameOf(from)} ${why}. ` +
  'Delete it in an update of its own first';

/** The needs on the paths from one deletion to another. */
function needsBetween(scene: Scene, deletions: Deletion[], removers: MultiMap<string>): LiveNeed[] {
  const reached = new Map(deletions.flatMap(goingWith).map((entry) => [entry.key, entry]));
  const incoming = new MultiMap<LiveNeed>();
  for (const entry of reached.values()) {
    for (const need of needsOf(scene, entry)) {
      incoming.add(need.to.key, need);
      if (!reached.has(need.to.key)) reached.set(need.to.key, need.to);
    }
  }
  const leading = new Set(removers.keys());
  for (const key of leading) for (const { from } of incoming.at(key)) leading.add(from.key);
  return [...leading].flatMap((key) => incoming.at(key));
}

/** An orphan that has another as its owner gets its own turn first, unless that owner needs it. */
const ownedFirst = (deletions: Deletion[], removers: MultiMap<string>): LiveHint[] =>
  deletions.flatMap(({ root, taken }) =>
    taken
      .filter(({ entry }) => removers.at(entry.key).includes(entry.key))
      .map(({ entry }): LiveHint => ({ from: entry.key, to: root.key, why: 'has it as an owner', inferred: 'guess' })),
  );

/** What a controller's own webhook intercepts goes while that still answers. Removing a finalizer is an update. */
function interceptedFirst(deletions: Deletion[]): LiveHint[] {
  return deletions.flatMap(({ root: backend, taken }) =>
    taken
      .filter(({ entry }) => isWebhookConfiguration(entry.ref))
      .flatMap(({ entry }) => callsOf(entry).map((call) => ({ ...call, entry })))
      .flatMap(({ webhook, caller, entry }) => {
        if (!webhook || !failsClosed(webhook)) return [];
        const intercepted = interceptedBy(webhook, ['DELETE', 'UPDATE']);
        const why = `needs it to answer for ${caller} of ${nameOf(entry)}`;
        return deletions
          .filter(({ root }) => root !== backend && !isNamespace(root.ref))
          .filter(({ root }) => patternsFor(root.ref, () => root.resource.plural).some((one) => intercepted.has(one)))
          .map(({ root }): LiveHint => ({ from: root.key, to: backend.key, why, inferred: 'guess' }));
      }),
  );
}
