import { listNames } from '../../model/core/index.js';
import type { RunReport } from '../../model/run/index.js';
import { wrap } from './text.js';

/** Returns what the run is doing, such as "deleting, wave 2 of 3", or an empty string if it is neither queued nor running. */
export function headlineOf({
  state,
  reason,
  retrying,
  stopping,
  planId,
  progress,
  waves,
  counts,
  rollback,
}: RunReport): string {
  if (retrying || stopping) return reason?.split('\n')[0] ?? '';
  if (state === 'queued') return reason ? `queued: ${reason}` : '';
  if (state !== 'running') return '';
  // A running run has a reason only if something delays it, or if it is a rollback.
  if (reason && !rollback) return reason;
  if (!progress?.total) return planId ? '' : 'planning';
  // The plan leaves out a wave that it expects to be held, and the run still checks that one.
  const ofAll = counts?.waves === undefined && (progress.wave ?? 0) <= waves.length ? ` of ${waves.length}` : '';
  const wave = progress.wave ? `, wave ${progress.wave}${ofAll}` : '';
  return `${rollback ? 'rolling back, ' : ''}${progress.phase === 'apply' ? 'applying' : `deleting${wave}`}`;
}

export function describeProgress(report: RunReport): string {
  const headline = headlineOf(report);
  if (!headline || !report.progress?.total) return headline;
  const { done, total, active } = report.progress;
  const atWork =
    active.length > 0 ? `, now ${listNames(active.slice(0, 3))}${active.length > 3 ? ' and more' : ''}` : '';
  return `${headline} (${done} of ${total} done${atWork})`;
}

/** What a terminal shows while a run works: its headline after `lead`, and a line for each item at work. */
export function liveLines(
  lead: string,
  report: RunReport | undefined,
  { columns, rows }: { columns: number; rows: number },
): string[] {
  const { done, total, atWork = [], moreAtWork = 0 } = report?.progress ?? {};
  const headline = (report && headlineOf(report)) || (report?.planId ? '' : 'planning');
  const lines = wrap(`${lead} ${headline}${headline && total ? ` (${done} of ${total} done)` : ''}`, columns);
  let hidden = atWork.length + moreAtWork;
  for (const { item, detail } of atWork) {
    const own = wrap(detail ? `${item}: ${detail}` : item, columns, '  ');
    if (lines.length + own.length + Number(hidden > 1) > rows) continue;
    lines.push(...own);
    hidden--;
  }
  return [...lines, ...(hidden > 0 ? [`  ... and ${hidden} more at work`] : [])].slice(0, Math.max(1, rows));
}
