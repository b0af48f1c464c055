// A release's deletion groups say which of its orphans go, and in which order.

import { apiVersionOf, type ObjectFacts } from '../../../kube/index.js';
import { baseKeyOf, groupBy } from '../../../model/core/index.js';
import { deletionGroupOf, NO_GROUP } from '../../../model/input/index.js';
import type { Hint } from '../../../model/plan/index.js';
import type { Head, Member, OpenContext, Opening } from '../../contract/index.js';
import type { Grouping, ReleaseSpec } from '../schema.js';

const UNGROUPED = {
  deletionGroups: 'it is in none of the deletionGroups',
  deletionGroupsDuringUpdate: 'it is in none of the deletionGroupsDuringUpdate',
};

/** `rendered` has the keys of all objects that are declared, and `unknown` those of the releases that keep their members. */
export function followDeletionGroups(
  heads: Head<ReleaseSpec>[],
  unknown: string[],
  rendered: ReadonlySet<string>,
  found: Member[],
  { recorded }: OpenContext,
): Pick<Opening, 'abandoned' | 'hints'> {
  const declared = new Map(heads.map(({ key, spec }) => [key, spec]));
  const going = [...recorded.values(), ...found].filter(({ key, role }) => !role && !rendered.has(key));
  const orphans = groupBy(going, ({ memberOf }) => memberOf);
  const abandoned = new Map<string, string>();
  const hints: Hint[] = [];
  for (const [head, members] of orphans) {
    const setting = declared.has(head) ? 'deletionGroupsDuringUpdate' : 'deletionGroups';
    const base = recorded.get(baseKeyOf(head));
    const groups = ((declared.get(head) ?? (recorded.get(head) ?? base)?.facts) as Grouping | undefined)?.[setting];
    if (!groups || unknown.includes(head)) continue;
    const order = (from: string, to: string): void =>
      void hints.push({ from, to, why: 'is in an earlier deletion group', declared: true });
    const endOf = (group: number): string => `${head} deletion group ${group}`;
    for (const group of groups.keys()) order(endOf(group - 1), endOf(group));
    const lasting = new Set(base?.edges.map(({ to }) => to));
    for (const { key, facts } of members) {
      const ref = facts as ObjectFacts;
      const group = deletionGroupOf(groups, { ...ref, apiVersion: apiVersionOf(ref) });
      if (group === NO_GROUP) abandoned.set(key, UNGROUPED[setting]);
      if (group === NO_GROUP || lasting.has(key)) continue;
      order(endOf(group - 1), key);
      order(key, endOf(group));
    }
  }
  return { abandoned, hints };
}
