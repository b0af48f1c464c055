import { at, MultiMap } from '../core/index.js';
import type { StepNode } from '../plan/index.js';
import type { Progress } from './report.js';

const ITEMS_SHOWN = 20;
const REASON_CHARACTERS = 1000;

/** One entry for each item that has a step in flight, with a release's members under the release. Those that wait come first. */
export function atWork(
  nodes: StepNode[],
  active: number[],
  reasonOf: (node: number) => string | undefined,
): Pick<Progress, 'atWork' | 'moreAtWork'> {
  const byItem = new MultiMap<number>();
  for (const node of [...active.filter(reasonOf), ...active.filter((node) => !reasonOf(node))]) {
    const { name, unit = name } = at(nodes, node);
    byItem.add(unit, node);
  }
  const entries = [...byItem].slice(0, ITEMS_SHOWN).map(([item, own]) => {
    const { name } = at(nodes, at(own, 0));
    const member = name === item ? undefined : name.slice(name.startsWith(`${item}/`) ? item.length + 1 : 0);
    const reason = reasonOf(at(own, 0))?.slice(0, REASON_CHARACTERS);
    const others = member && own.length > 1 ? ` and ${own.length - 1} more` : '';
    return { item, detail: reason ? [member, reason].filter(Boolean).join(': ') : member && member + others };
  });
  return { atWork: entries, moreAtWork: byItem.size - entries.length || undefined };
}
