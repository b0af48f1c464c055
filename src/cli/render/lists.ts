import type { Explained } from '../../model/core/index.js';
import type { RunReport } from '../../model/run/index.js';
import { hanging, indent, type Line, type Style, styled } from './text.js';

const LIST_LIMIT = 30;

type Lists = Required<RunReport>;
type ListName = { [Field in keyof Lists]: Lists[Field] extends unknown[] ? Field : never }[keyof Lists];

/** The length of a list before any cut. For a list of waves, the number of items in them. */
export function totalOf(report: RunReport, list: ListName): number {
  return report.counts?.[list] ?? report[list]?.flat().length ?? 0;
}

export const more = (hidden: number, what = 'more'): Line[] =>
  hidden > 0 ? [styled('dim', `... and ${hidden} ${what} (--json lists all)`)] : [];

/** The first entries of a list, and how many of `total` are left out. */
export function summarised<Entry>(entries: Entry[], total: number, render: (entry: Entry) => Line[]): Line[] {
  const shown = entries.slice(0, LIST_LIMIT);
  return [...shown.flatMap((entry) => render(entry)), ...more(total - shown.length)];
}

export const explained = (entries: Explained[], total: number, style?: Style): Line[] =>
  summarised(entries, total, ({ item, reason }) => hanging(`${item}: `, reason, style));

/** Lists names under a heading for each parent item. The names are not shortened, so that they can be copied. */
export function nested(names: string[], total: number, render: (name: string) => Line | Line[]): Line[] {
  const shown = names.slice(0, LIST_LIMIT);
  return [...branch(shown, 0, render), ...more(total - shown.length)];
}

function branch(names: string[], depth: number, render: (name: string) => Line | Line[]): Line[] {
  const own: string[] = [];
  const children = new Map<string, string[]>();
  for (const name of names) {
    const parents = parentsOf(name);
    if (parents.length <= depth) own.push(name);
    else {
      const parent = parents.slice(0, depth + 1).join('/');
      children.set(parent, [...(children.get(parent) ?? []), name]);
    }
  }
  const branches = [...children].flatMap(([parent, inside]) => [
    styled('dim', `in ${parent}`),
    ...indent(branch(inside, depth + 1, render)),
  ]);
  return [...own.flatMap(render), ...branches];
}

/** Returns the items that a name is nested in. The `Kind/namespace/name` of an object counts as one name. */
const parentsOf = (name: string): string[] =>
  name
    .replace(/(^|\/)[A-Z][^/]*(\/[^/]+){1,2}$/, '$1')
    .split('/')
    .slice(0, -1);
