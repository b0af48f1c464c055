// Whether a plan's deletions will finish, from what the providers have found out about each.
import { counted, type Explained, NONE, type ThingRecord } from '../core/index.js';
import type { Thing } from '../input/index.js';
import type { Deletions } from './deletions.js';
import type { Hint } from './old-graph.js';
import type { Keeping } from './retired.js';

export interface Outlook {
  verdict: 'finishes' | 'sticks' | 'unknown';
  /** Those that are certain come first. Each reason gives the cause and what to do. */
  risks: Explained[];
}

export interface Risk {
  reason: string;
  /** The deletion will stick. Otherwise it only could not be checked. */
  isCertain: boolean;
}

export interface LiveHint extends Hint {
  /** Why the deletion of `from` sticks if the plan cannot put it before that of `to`. */
  otherwise?: string;
}

/** `thing` is what `--purge` makes an orphan of. */
export type Leftover = Explained & { thing?: Thing<unknown> & { type: string } };

/** What deleting one orphan would do. */
export interface Forecast {
  key: string;
  /** Why the orphan must not be deleted. The plan holds it. */
  held?: string;
  /** Why its step will leave the orphan in place. */
  abandoned?: string;
  /** A marker on the live thing asks that a person confirms its deletion. */
  needsConfirmation?: boolean;
  /** The data that the deletion destroys. */
  losesData?: string;
  /** The orphan is retired in this way if its run has a grace period. */
  keeping?: Keeping;
  /** It has data, or leaves some behind. */
  hasData?: boolean;
  /** The data that it would take along, and can give up. The orphan then goes, and these are retired. */
  letsGo?: NonNullable<Leftover['thing']>[];
  /** Order that only the target shows. A hint need not begin at this orphan. */
  hints?: LiveHint[];
  /** Empty if the deletion was checked and will finish. Undefined if it was not checked. */
  risks?: Risk[];
  /** What stays behind although it belongs to the orphan. */
  leaves?: Leftover[];
  notes?: string[];
}

/** How some things are tied to others. Each entry has the other's key, a name for it, and the evidence. */
export type Ties = Record<'needs' | 'neededBy' | 'takes', (Explained & { key: string })[]>;

/** `deleting` are the orphans that the plan expects to delete. Linear in them and their hints. */
export function outlookOf(deleting: ThingRecord[], forecasts: Forecast[], { nodes, keys }: Deletions): Outlook {
  const names = new Map(deleting.map(({ key, name }) => [key, name]));
  const places = new Map(keys.map((key, node) => [key, node]));
  const hasEdge = (from: string, to: string): boolean =>
    nodes[places.get(from) ?? NONE]?.next.includes(places.get(to) ?? NONE) === true;
  const risks = forecasts.flatMap(({ key, risks = [], hints = [] }) => [
    ...risks.map((risk) => ({ key, ...risk })),
    ...hints.flatMap(({ from, to, otherwise }) => {
      return otherwise && names.has(to) && !hasEdge(from, to) ? { key: from, reason: otherwise, isCertain: true } : [];
    }),
  ]);
  const checked = new Set(forecasts.flatMap(({ key, risks }) => (risks ? key : [])));
  const unchecked = deleting.filter(({ key }) => !checked.has(key));
  if (unchecked[0]) {
    const others = unchecked.length > 1 ? `, nor can ${counted(unchecked.length - 1, 'other')}` : '';
    risks.push({ key: unchecked[0].key, reason: `its deletion cannot be tried beforehand${others}`, isCertain: false });
  }
  const real = risks.filter(({ key }) => names.has(key)).sort((a, b) => Number(b.isCertain) - Number(a.isCertain));
  return {
    verdict: real[0] ? (real[0].isCertain ? 'sticks' : 'unknown') : 'finishes',
    risks: real.map(({ key, reason }) => ({ item: names.get(key) as string, reason })),
  };
}
