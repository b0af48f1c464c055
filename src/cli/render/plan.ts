import { counted, listNames } from '../../model/core/index.js';
import type { Outlook, Wait } from '../../model/plan/index.js';
import type { ObjectChange, RunReport } from '../../model/run/index.js';
import { explained, more, nested, summarised, totalOf } from './lists.js';
import { retiredSection, retiredSteps } from './retired.js';
import { hanging, indent, type Line, linesOf, paragraphs, type Style, section, styled, table } from './text.js';

const WAVE_LIMIT = 20;

/** Without `hasSteps`, the run's result says what to do about retired data. A text that may be cut has its losses first. */
export function renderPlan(plan: RunReport, hasSteps = true, hasLossesFirst = false): Line[] {
  const applies = paragraphs(
    section(
      'Create',
      nested(plan.create, totalOf(plan, 'create'), (name) => [styled('green', `+ ${name}`), ...objectsOf(plan, name)]),
    ),
    section('Update', updates(plan)),
  );
  const replacements = section(
    'Replace (delete and create again, because an immutable field changes)',
    nested(plan.replace ?? [], totalOf(plan, 'replace'), (name) => styled('red', `-/+ ${name}`)),
  );
  const deletions = paragraphs(
    section('Delete', waves(plan, 'waves')),
    section(
      'Data that these deletions destroy',
      explained(plan.losesData ?? [], plan.counts?.losesData ?? plan.losesData?.length ?? 0, 'red'),
    ),
  );
  return paragraphs(
    heading(plan),
    section('Delete first, before anything is applied', waves(plan, 'deleteFirst')),
    ...(hasLossesFirst ? [deletions, replacements, applies] : [applies, replacements]),
    section(
      'Move',
      summarised(plan.moved, totalOf(plan, 'moved'), ({ item, from }) => [styled('cyan', `> ${item}, was ${from}`)]),
    ),
    section(
      'Bring back, with its data',
      nested(plan.returned ?? [], totalOf(plan, 'returned'), (name) => styled('green', `^ ${name}`)),
    ),
    hasLossesFirst ? [] : deletions,
    section('Could not be read, and may have changed', explained(plan.unread ?? [], totalOf(plan, 'unread'), 'yellow')),
    retiredSection(plan),
    abandonedSection(plan),
    heldSection(plan),
    leavesSection(plan),
    notesSection(plan.notes, totalOf(plan, 'notes')),
    renderDiffs(plan.diffs ?? []),
    outlook(plan),
    [summary(plan), ...(plan.guard ? hanging('Needs approval: ', plan.guard, 'yellow') : [])],
    hasSteps ? retiredSteps(plan) : [],
  );
}

export const renderDiffs = (diffs: NonNullable<RunReport['diffs']>): Line[] =>
  paragraphs(...diffs.map(({ item, diff }) => section(`Diff of ${item}`, linesOf(diff).map(diffLine))));

export const hasChanges = (plan: RunReport): boolean =>
  plan.retires === true ||
  (['create', 'update', 'moved', 'returned', 'waves', 'abandoned', 'unread'] as const).some(
    (list) => totalOf(plan, list) > 0,
  );

export const abandonedSection = (report: RunReport): Line[] =>
  section(
    'Abandon (left in place, no longer tracked)',
    nested(report.abandoned, totalOf(report, 'abandoned'), (name) => name),
  );

export const heldSection = (report: RunReport): Line[] =>
  section('Held (left in place, still tracked)', explained(report.held, totalOf(report, 'held')));

/** What is abandoned has a section of its own. */
export function leavesSection({ leaves = [], abandoned, counts }: RunReport): Line[] {
  const listed = new Set(abandoned);
  const others = leaves.filter(({ item }) => !listed.has(item));
  const cut = (counts?.leaves ?? leaves.length) - leaves.length;
  return section('Left behind (not tracked, and not deleted)', explained(others, others.length + cut));
}

const VERDICTS: Record<Outlook['verdict'], [Style, string]> = {
  finishes: ['green', 'the deletions will finish.'],
  sticks: ['red', 'the deletions will stick.'],
  unknown: ['yellow', 'whether the deletions will finish is unknown.'],
};

function outlook(plan: RunReport): Line[] {
  if (!plan.outlook || totalOf(plan, 'waves') + totalOf(plan, 'deleteFirst') === 0) return [];
  const { verdict, risks } = plan.outlook;
  const [style, text] = VERDICTS[verdict];
  return [styled(style, `Outlook: ${text}`), ...indent(explained(risks, plan.counts?.risks ?? risks.length))];
}

export const notesSection = (notes: string[], total = notes.length): Line[] =>
  section(
    'Notes',
    summarised(notes, total, (note) => hanging('', note)),
  );

function heading(plan: RunReport): Line[] {
  const usual = plan.expiry ? 'Plan for the expiry in' : plan.mode === 'destroy' ? 'Plan to destroy' : 'Plan for';
  const title = plan.rollback ? 'Plan to roll back' : usual;
  const facts = [
    ...(plan.store ? [['Store', plan.store]] : []),
    ...plan.clusters.map((cluster) => ['Cluster', cluster]),
    ...(plan.changedParameters.length > 0 ? [['Changed parameters', listNames(plan.changedParameters, 20)]] : []),
    ...(plan.planId ? [['Plan id', plan.planId]] : []),
  ];
  return [
    styled('bold', `${title} ${plan.installation}${plan.isNew ? ' (new installation)' : ''}`),
    ...indent(table(facts)),
  ];
}

function updates(plan: RunReport): Line[] {
  const adopted = new Set(plan.adopt);
  const drifted = new Set(plan.drifted);
  const why = (name: string): string =>
    adopted.has(name) ? ' (exists already, adopted)' : drifted.has(name) ? ' (drifted: changed in the cluster)' : '';
  return nested(plan.update, totalOf(plan, 'update'), (name) => [
    styled('yellow', `~ ${name}${why(name)}`),
    ...objectsOf(plan, name),
  ]);
}

const CHANGES: Record<ObjectChange['change'], [Style, sign: string, usualDetail?: string]> = {
  drop: ['red', '-', 'dropped from the chart'],
  version: ['yellow', '~'],
  move: ['cyan', '>'],
  repair: ['yellow', '~', 'drifted'],
  update: ['yellow', '~'],
  hook: ['yellow', '!'],
  leave: ['dim', '='],
  create: ['green', '+'],
};

/** What happens to the objects of one release, the most serious first. */
function objectsOf({ objects = [] }: RunReport, release: string): Line[] {
  const order = Object.keys(CHANGES);
  const own = objects
    .filter(({ item }) => item === release)
    .sort((a, b) => order.indexOf(a.change) - order.indexOf(b.change));
  return indent(
    summarised(own, own.length, ({ object, change, detail }) => {
      const [style, sign, usualDetail] = CHANGES[change];
      const said = detail ?? usualDetail;
      return [styled(style, `${sign} ${object}${said ? ` (${said})` : ''}`)];
    }),
  );
}

function waves(plan: RunReport, list: 'deleteFirst' | 'waves'): Line[] {
  const waits = new Map(plan.waits.map((wait) => [wait.item, wait]));
  const shown = (plan[list] ?? []).slice(0, WAVE_LIMIT);
  const inShown = shown.reduce((sum, wave) => sum + wave.length, 0);
  const lines = shown.flatMap((wave, index) => [
    `Wave ${index + 1}`,
    ...indent(nested(wave, wave.length, (name) => styled('red', `- ${name}${whyItWaits(waits.get(name))}`))),
  ]);
  return [...lines, ...more(totalOf(plan, list) - inShown, 'more to delete')];
}

function whyItWaits(wait: Wait | undefined): string {
  if (!wait) return '';
  const through = wait.through.length > 0 ? `, through ${listNames(wait.through)}` : '';
  return ` waits for ${wait.for}${through}${wait.why ? ` (${wait.why})` : ''}`;
}

const DIFF_STYLES: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan' };

function diffLine(text: string): Line {
  const style = DIFF_STYLES[text.charAt(0)];
  return style ? styled(style, text) : text;
}

function summary(plan: RunReport): Line {
  // A cut report does not say how many waves there are.
  const inWaves = plan.counts?.waves === undefined ? ` in ${counted(plan.waves.length, 'wave')}` : '';
  const counts = tally([
    [totalOf(plan, 'deleteFirst'), 'to delete first'],
    [totalOf(plan, 'create'), 'to create'],
    [totalOf(plan, 'update'), 'to update'],
    [totalOf(plan, 'replace'), 'to replace'],
    [totalOf(plan, 'moved'), 'to move'],
    [totalOf(plan, 'waves'), `to delete${inWaves}`],
    [totalOf(plan, 'returned'), 'to bring back'],
    [totalOf(plan, 'retired'), 'retired'],
    [totalOf(plan, 'abandoned'), 'to abandon'],
    [totalOf(plan, 'held'), 'held'],
    [totalOf(plan, 'unread'), 'could not be read'],
    [plan.unchanged, 'unchanged'],
  ]);
  return styled('bold', hasChanges(plan) ? `${counts}.` : `No changes${counts && ` (${counts})`}.`);
}

/** "1 created, 2 deleted", without the counts that are zero. */
export const tally = (counts: [number, string][]): string =>
  counts.flatMap(([count, label]) => (count > 0 ? `${count} ${label}` : [])).join(', ');
