import type { RunReport } from '../../model/run/index.js';
import { commandLine } from '../../support/index.js';
import { explained, totalOf } from './lists.js';
import { type NextStep, renderNextSteps } from './remedies.js';
import { type Line, section } from './text.js';

const toTheMinute = (time: string): string => `${time.slice(0, 16).replace('T', ' ')} UTC`;

export function retiredSection(report: RunReport): Line[] {
  const entries = (report.retired ?? []).map(({ item, until, overdue }) => ({
    item,
    reason: `${overdue ? 'overdue since' : 'until'} ${toTheMinute(until)}`,
  }));
  return section(
    'Retired (kept with its data, then deleted)',
    explained(entries, totalOf(report, 'retired'), 'yellow'),
  );
}

export function retiredSteps({ installation, retired = [], retires }: RunReport): Line[] {
  if (retired.length === 0) return [];
  const names = [installation];
  const steps: NextStep[] = [['To delete what is retired now', commandLine('expire', names, ['--now'])]];
  if (retired.some(({ overdue }) => overdue))
    steps.unshift(['To delete what is overdue', commandLine('expire', names)]);
  // After a later update, the revision before the newest no longer has it.
  if (retires) steps.push(['To bring it back, declare it again or run', commandLine('rollback', names)]);
  else steps.push(['To bring it back, declare it again or roll back to one of', commandLine('revisions', names)]);
  return renderNextSteps(steps);
}
