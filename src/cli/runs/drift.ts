import { counted } from '../../model/core/index.js';
import { openClient } from '../connection.js';
import { type CommandResult, EXIT } from '../outcome.js';
import { renderPlan } from '../render/plan.js';
import { paragraphs, section } from '../render/text.js';
import { refusedAsRun } from './input.js';

export function drift(name: string, flags: { diff?: boolean }): Promise<CommandResult> {
  return check(name, flags).catch(refusedAsRun(name, 'drift'));
}

async function check(name: string, { diff }: { diff?: boolean }): Promise<CommandResult> {
  const report = await (await openClient('look')).drift(name, { diff });
  const { drifted = [], revision, counts } = report;
  if (drifted.length === 0) return { json: report, lines: [`${name} has not drifted from revision ${revision}.`] };
  const heading = `${name} has drifted from revision ${revision}, in ${counted(counts?.drifted ?? drifted.length, 'item')}:`;
  return { json: report, lines: paragraphs(section(heading, drifted), renderPlan(report)), status: EXIT.changes };
}
