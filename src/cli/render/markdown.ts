import type { RunReport } from '../../model/run/index.js';
import { printable } from '../../support/index.js';
import { renderPlan } from './plan.js';
import { type Line, linesOf, paragraphs, textOf } from './text.js';

// GitHub refuses a comment of over 65,536 characters. The rest is room for the heading and for a job's own text.
const PLAN_CHARACTERS = 40_000;
const ALL_CHARACTERS = 60_000;
const CRD_LINES = 30;

/** Renders a plan for a pull request's comment. Names, notes and diffs are in code blocks, where Markdown has no effect. */
export function renderPlanMarkdown({ diffs = [], ...plan }: RunReport): Line[] {
  const [title = '', ...lines] = renderPlan(plan, true, true);
  const summary = lines.findLast((line) => typeof line !== 'string' && line.style === 'bold') ?? '';
  const body = lines.filter((line) => line !== summary).map((line) => markerFirst(textOf(line)));
  const planBlock = codeBlock(linesOf(body.join('\n')), PLAN_CHARACTERS);
  const diffLines = diffs
    .toSorted((a, b) => rankOf(a.item) - rankOf(b.item))
    .flatMap(({ item, diff }) => [`@@ ${item} @@`, ...(CRD.test(item) ? folded(diff) : linesOf(diff))]);
  const diffBlock = codeBlock(diffLines, ALL_CHARACTERS - planBlock.join('\n').length);
  return paragraphs(
    [`### ${textOf(title).replaceAll('_', '\\_')}`],
    [`**${textOf(summary)}**${plan.guard ? ' This plan needs approval.' : ''}`],
    planBlock,
    diffs.length > 0 ? ['<details><summary>Diff</summary>', '', ...diffBlock, '', '</details>'] : [],
  );
}

const ofKinds = (kinds: string): RegExp => new RegExp(`(^|/)(${kinds})[./]`);
const CRD = ofKinds('CustomResourceDefinition');
const FIRST = [
  ofKinds('PersistentVolumeClaim|PersistentVolume|StatefulSet'),
  ofKinds('Deployment|DaemonSet|CronJob|Job|Pod'),
];

/** A comment is cut at its end, so data and workloads come first. */
function rankOf(item: string): number {
  const rank = FIRST.findIndex((kinds) => kinds.test(item));
  return rank >= 0 ? rank : FIRST.length + Number(CRD.test(item));
}

/** A CRD's schema can have thousands of lines. */
function folded(diff: string): string[] {
  const lines = linesOf(diff);
  if (lines.length <= CRD_LINES) return lines;
  const count = (sign: RegExp): number => lines.filter((line) => sign.test(line)).length;
  return [`${count(/^\+(?!\+\+ )/)} lines added and ${count(/^-(?!-- )/)} removed; "coppice plan --diff" shows them`];
}

/** A `diff` block is coloured by the first character of each line. */
const markerFirst = (line: string): string => line.replace(/^( +)([+-]) /, '$2$1 ');

function codeBlock(lines: string[], limit: number): string[] {
  const escaped = lines.map(printable);
  // A run of backticks is capped, so that a fence that is longer than all of them stays short.
  const safe = escaped.map((line) => line.replace(/`{20}(?=`)/g, '$& '));
  let room = limit;
  const end = safe.findIndex((line) => {
    room -= line.length + 1;
    return room < 0;
  });
  const shown = end === -1 ? safe : [...safe.slice(0, end), `... and ${safe.length - end} more lines`];
  const longestRun = (shown.join('\n').match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longestRun + 1);
  return shown.some(Boolean) ? [`${fence}diff`, ...shown, fence] : [];
}
