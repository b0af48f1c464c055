import type { Command } from 'commander';
import type { ListFilter } from '../../model/run/index.js';
import { openClient } from '../connection.js';
import { examples, formatFlag, labelFlag, wholeNumber } from '../flags.js';
import { action, type CommandResult, UsageError } from '../outcome.js';
import type { DiagramFormat } from '../render/diagram.js';

export function addLookCommands(program: Command): void {
  program.commandsGroup('Look:');

  program
    .command('list')
    .description('list the installations')
    .addOption(labelFlag('only those with this label'))
    .option('--state <STATE>', 'only those whose current or last run is in this state')
    .option('--drifted', 'only those in which the last check found drift')
    .option('--limit <N>', 'at most this many', wholeNumber(1))
    .option('--after <NAME>', 'for the next page: the last name of the one before')
    .addHelpText('after', examples('list', 'list --label version=2 --state stuck'))
    .action(action(list));

  program
    .command('drift <NAME>')
    .description('compare the real things with the last revision; exit with 4 if they have drifted')
    .option('--diff', 'show what a repair would change')
    .addHelpText('after', examples('drift shop'))
    .action(action(async (name, flags) => (await import('../runs/drift.js')).drift(name, flags)));

  program
    .command('status <NAME>')
    .description('show the current run, else the last')
    .option('--follow', 'follow the run as apply does, and exit with its status')
    .addHelpText('after', examples('status shop', 'status shop --follow'))
    .action(action(status));

  program
    .command('history <NAME>')
    .description('show the latest events, oldest first')
    .option('--limit <N>', 'how many events (default: 200)', wholeNumber(1))
    .addHelpText('after', examples('history shop --limit 20'))
    .action(action(history));

  program
    .command('revisions <NAME>')
    .description('list the revisions and what each changed, oldest first')
    .option('--diff <N>', 'show how the newest revision differs from this one', wholeNumber(1))
    .option('--to <N>', 'with --diff: compare with this revision, not with the newest', wholeNumber(1))
    .addHelpText('after', examples('revisions shop', 'revisions shop --diff 3 --to 5'))
    .action(action(revisions));

  program
    .command('outputs <NAME>')
    .description('show the values that the top-level items export; secrets only with --json')
    .addHelpText('after', examples('outputs shop', 'outputs shop --json | jq -r .outputs.url'))
    .action(action(outputs));

  program
    .command('graph <NAME>')
    .description('show the recorded items and what each depends on')
    .addOption(formatFlag('mermaid', 'dot', 'kustomize'))
    .addHelpText('after', examples('graph shop', 'graph shop --format dot | dot -Tsvg > shop.svg'))
    .action(action(graph));

  program
    .command('why <NAME> <THING>')
    .description('show what a thing needs, what needs it, and what it would take along')
    .addHelpText('after', examples('why shop Deployment/shop/operator', 'why shop database --json'))
    .action(action(why));
}

async function list({
  label,
  state,
  drifted,
  limit,
  after,
}: ListFilter & { label?: ListFilter['labels'] }): Promise<CommandResult> {
  const filter = { labels: label, state, drifted, limit, after };
  const installations = await (await openClient('look')).list(filter);
  const { renderList } = await import('../render/views.js');
  const isNoMatch = installations.length === 0 && Object.values(filter).some(Boolean);
  return { json: { installations }, lines: isNoMatch ? ['No installation matches.'] : renderList(installations) };
}

async function status(name: string, { follow }: { follow?: boolean }): Promise<CommandResult> {
  const coppice = await openClient('look');
  if (follow) return (await import('../runs/follow.js')).followCurrent(coppice, name);
  const report = await coppice.status(name);
  const url = report.workflowId ? coppice.urlOf(report.workflowId) : undefined;
  const { renderStatus } = await import('../render/result.js');
  return { json: { ...report, url }, lines: renderStatus(report, url) };
}

async function history(name: string, { limit }: { limit?: number }): Promise<CommandResult> {
  const events = await (await openClient('look')).history(name, { limit });
  const { renderHistory } = await import('../render/views.js');
  return { json: { installation: name, events }, lines: renderHistory(events) };
}

async function revisions(name: string, { diff, to }: { diff?: number; to?: number }): Promise<CommandResult> {
  if (diff !== undefined) {
    const view = await (await openClient('look')).diff(name, { from: diff, to });
    const lines = (await import('../render/plan.js')).renderDiffs(view.diffs);
    const same = `Revisions ${view.from} and ${view.to} declare the same.`;
    return { json: { installation: name, ...view }, lines: lines.length > 0 ? lines : [same] };
  }
  if (to !== undefined) throw new UsageError('--to goes with --diff N, the revision to compare it with.');
  const revisions = await (await openClient('look')).revisions(name);
  const { renderRevisions } = await import('../render/views.js');
  return { json: { installation: name, revisions }, lines: renderRevisions(revisions) };
}

async function outputs(name: string): Promise<CommandResult> {
  const coppice = await openClient('look');
  const [outputs, masked] = await Promise.all([coppice.outputs(name), coppice.outputs(name, { masked: true })]);
  const { renderOutputs } = await import('../render/views.js');
  return { json: { installation: name, outputs }, lines: renderOutputs(masked) };
}

async function graph(
  name: string,
  { format }: { format: 'text' | 'kustomize' | DiagramFormat },
): Promise<CommandResult> {
  const view = await (await openClient('look')).graph(name);
  if (format === 'text') return { json: view, lines: (await import('../render/views.js')).renderGraph(view) };
  if (format === 'kustomize') {
    const manifest = (await import('../../formats/index.js')).exportKustomizeInventory(view);
    return { json: manifest, lines: JSON.stringify(manifest, null, 2).split('\n') };
  }
  const { graphDiagram, renderDiagram } = await import('../render/diagram.js');
  const lines = renderDiagram(graphDiagram(view), format);
  return { json: { ...view, diagram: lines.join('\n') }, lines };
}

async function why(name: string, thing: string): Promise<CommandResult> {
  const view = await (await openClient('look')).why(name, thing);
  return { json: view, lines: (await import('../render/why.js')).renderWhy(thing, view) };
}
