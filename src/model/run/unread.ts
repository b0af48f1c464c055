import { type Explained, nameWithin } from '../core/index.js';
import type { Goal } from '../plan/index.js';
import type { RunReport } from './report.js';

/** Takes the things that could not be read, given by key with the reason, out of the unchanged. A unit counts once. */
export function withUnread(report: RunReport, { items }: Goal, reasons?: ReadonlyMap<string, string>): RunReport {
  if (!reasons?.size) return report;
  const names = new Map(items.map(({ key, name }) => [key, name]));
  const listed = new Set([...report.create, ...report.update]);
  const unread = new Map<string, Explained>();
  for (const { key, name, memberOf } of items) {
    const [item = name, reason] = [names.get(memberOf ?? key), reasons.get(key)];
    if (reason === undefined || listed.has(item) || unread.has(item)) continue;
    unread.set(item, { item, reason: memberOf ? `${nameWithin(item, name)}: ${reason}` : reason });
  }
  return { ...report, unread: [...unread.values()], unchanged: report.unchanged - unread.size };
}
