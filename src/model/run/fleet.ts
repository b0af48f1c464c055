// What tells the installations of a fleet apart: their labels, who ran what and why, and their drift.

import type { Attribution, Drift, InstallationSummary, Labels, ListFilter } from './views.js';

const DRIFT_NAMED = 50;
// Temporal ends a workflow that sets a search attribute of over 2 KB.
const INDEXED_CHARACTERS = 400;
const INDEXED_LABEL_BYTES = 1500;
const KEYWORD_CHARACTERS = 200;

/** A run adds to its installation's labels. An empty value removes one. */
export function labelsAfter(before: Labels | undefined, given: Labels | undefined): Labels | undefined {
  const labels = Object.entries({ ...before, ...given }).filter(([, value]) => value !== '');
  return labels.length > 0 ? Object.fromEntries(labels) : undefined;
}

export interface Indexed {
  labels: string[];
  reason: string;
  sender: string;
}

/** As much of the attribution as Temporal's search attributes can take. */
export function indexed({ labels = {}, reason = '', sender = '' }: Attribution): Indexed {
  let bytes = 0;
  const fits = (pair: string): boolean => {
    bytes += pair.length + 3;
    return bytes <= INDEXED_LABEL_BYTES;
  };
  const line = (text: string, most: number): string =>
    [...text.replace(/[\p{Cc}\p{Cs}<>&]/gu, ' ')].slice(0, most).join('');
  const pairs = Object.entries(labels).map((pair) => pair.join('='));
  return {
    labels: pairs.filter(fits),
    reason: line(reason, INDEXED_CHARACTERS),
    sender: line(sender, KEYWORD_CHARACTERS),
  };
}

export const driftOf = (drifted: string[], checkedAt: string): Drift => ({
  checkedAt,
  count: drifted.length,
  items: drifted.toSorted().slice(0, DRIFT_NAMED),
});

/** Whether anything has drifted that had not at the last check. */
export const hasNewDrift = (last: Drift | undefined, now: Drift): boolean =>
  now.count > (last?.count ?? 0) || now.items.some((item) => !last?.items.includes(item));

/** The installations that pass the filter, by name. */
export function pageOf(all: InstallationSummary[], filter: ListFilter): InstallationSummary[] {
  const { labels = {}, state, drifted, after = '', limit } = filter;
  const passes = (each: InstallationSummary): boolean =>
    each.installation > after &&
    (state === undefined || each.state === state) &&
    (drifted === undefined || drifted === Boolean(each.drift?.count)) &&
    Object.entries(labels).every(([key, value]) => (each.labels?.[key] ?? '') === value);
  return all
    .filter(passes)
    .sort((a, b) => (a.installation < b.installation ? -1 : 1))
    .slice(0, limit);
}
