import { InvalidInputError } from '../../model/core/index.js';
import type { RunReport } from '../../model/run/index.js';
import { openClientWhile } from '../connection.js';
import type { CheckFlags, InputFlags } from '../flags.js';
import { type CommandResult, EXIT, UsageError } from '../outcome.js';
import { type DiagramFormat, planDiagram, renderDiagram } from '../render/diagram.js';
import { renderPlanMarkdown } from '../render/markdown.js';
import { hasChanges, renderPlan } from '../render/plan.js';
import { textOf } from '../render/text.js';
import { filesOf, parametersIn, readOptions, readUserInput, refusedAsRun } from './input.js';

interface PlanFlags extends InputFlags, CheckFlags {
  destroy?: string | true;
  from?: string[];
  format: 'text' | 'markdown' | DiagramFormat;
  detailedExitcode?: boolean;
}

export function showPlan(flags: PlanFlags): Promise<CommandResult> {
  return makePlan(flags)
    .then((report) => planOutcome(report, flags))
    .catch(refusedAsRun(flags.name, 'plan'));
}

function planOutcome(report: RunReport, { format, destroy, detailedExitcode }: PlanFlags): CommandResult {
  if (report.problems.length > 0) throw new InvalidInputError(report.problems);
  const status = detailedExitcode && hasChanges(report) ? EXIT.changes : EXIT.done;
  const shown: RunReport = destroy ? { ...report, mode: 'destroy' } : report;
  if (format === 'text') return { json: report, lines: renderPlan(shown), status };
  if (format === 'markdown') {
    const lines = renderPlanMarkdown(shown);
    return { json: { ...report, markdown: lines.map(textOf).join('\n') }, lines, status };
  }
  const lines = renderDiagram(planDiagram(report), format);
  return { json: { ...report, diagram: lines.join('\n') }, lines, status };
}

async function makePlan(flags: PlanFlags): Promise<RunReport> {
  if (flags.destroy !== undefined) return planDestroy(flags);
  const files = filesOf(flags, flags.from);
  if (flags.from) return planBetween(flags.from, files, flags);
  const [coppice, { source, options }] = await openClientWhile(() => readUserInput(files, flags), 'look');
  return coppice.plan(source, options);
}

async function planDestroy(flags: PlanFlags): Promise<RunReport> {
  const named = typeof flags.destroy === 'string' ? flags.destroy : flags.name;
  if (named === undefined && !flags.file && !flags.kustomize)
    throw new UsageError('Name the installation: coppice plan --destroy NAME');
  const [coppice, { name, options }] = await openClientWhile(
    async () => ({
      name: named ?? (await readUserInput(filesOf(flags), flags)).source.installation.name,
      options: await readOptions(flags),
    }),
    'look',
  );
  return coppice.planDestroy(name, options);
}

async function planBetween(oldFiles: string[], newFiles: string[], flags: PlanFlags): Promise<RunReport> {
  const { BEFORE, planOffline } = await import('../../activities/plan-offline.js');
  const after = await readUserInput(newFiles, flags, 'unnamed');
  // The `targets.*` parameters map Landscaper's targets to clusters, so the old input needs them too.
  const targets = Object.entries(parametersIn(after.options)).filter(([name]) => name.startsWith('targets.'));
  const { readInstallation } = await import('../../formats/index.js');
  const { name } = after.source.installation;
  const before = await readInstallation(oldFiles, {
    name,
    parameters: Object.fromEntries(targets),
    environment: flags.environment,
  });
  const { installation, locate, warnings = [] } = after.source;
  const report = await planOffline(before.installation, installation, after.options);
  const problems = report.problems.map((problem) => ({
    ...problem,
    where: [
      ...new Set(
        problem.at?.flatMap((path) => (path[0] === BEFORE ? before.locate?.(path.slice(1)) : locate?.(path)) ?? []),
      ),
    ],
  }));
  return { ...report, problems, notes: [...warnings, ...report.notes] };
}
