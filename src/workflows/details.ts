import { counted, listNames } from '../model/names.js';
import type { RunReport } from '../model/report.js';

// The Temporal UI shows at most 20 KB.
const ROWS_SHOWN = 12;
const STUCK_SHOWN = 5;
const TEXT_SHOWN = 600;

/** Users' text in Markdown: on one line, with every mark escaped. */
const text = (value: string): string =>
  value
    .slice(-TEXT_SHOWN)
    .replace(/\s+/g, ' ')
    .replace(/[!-/:-@[-`{-~]/g, '\\$&');

const block = (payload: object): string => `\`\`\`json\n${JSON.stringify(payload).replaceAll('`', '\\u0060')}\n\`\`\``;

/** The run's current details in the Temporal UI: where it is, what is stuck and why, and the signal to paste. */
export function describeRun(report: RunReport): string {
  const { installation, state, reason, rollback, lastSignal } = report;
  const doing = rollback && state === 'running' ? 'rolling back' : state;
  const dropped = lastSignal?.applied === false ? ' was dropped' : '';
  return [
    `**${text(installation)}: ${doing}**${reason ? ` (${text(reason)})` : ''}`,
    ...(state === 'awaiting-approval' ? approval(report) : []),
    ...stuckItems(report),
    ...progressTable(report),
    ...report.held.slice(0, STUCK_SHOWN).map(({ item, reason }) => `Held: ${text(item)}, as ${text(reason)}`),
    ...(lastSignal ? [`The last signal, ${lastSignal.name}${dropped}: ${text(lastSignal.reason)}`] : []),
  ].join('\n\n');
}

function approval({ guard = '', planId }: RunReport): string[] {
  return [`Nothing has changed yet: ${text(guard)}. To go on, send the signal **approve** with:`, block({ planId })];
}

function stuckItems({ stuck, counts }: RunReport): string[] {
  const [first] = stuck;
  if (!first) return [];
  const more = (counts?.stuck ?? stuck.length) - STUCK_SHOWN;
  return [
    ...stuck
      .slice(0, STUCK_SHOWN)
      .map(
        ({ item, reason, blocks }) =>
          `**${text(item)} is stuck:** ${text(reason)}${blocks.length > 0 ? `  \nIt blocks ${text(listNames(blocks))}.` : ''}`,
      ),
    ...(more > 0 ? [`And ${counted(more, 'more item')}; the query **status** lists them.`] : []),
    'Mend the cause and send the signal **resume**, or send **skip** to leave it in place, with:',
    block({ items: [first.item], reason: '' }),
    'The signal **rollback** brings back what this run has changed.',
  ];
}

function progressTable(report: RunReport): string[] {
  const { waves, progress, counts } = report;
  if (!progress) return [];
  const heading = `${progress.phase === 'apply' ? 'Applied' : 'Deleted'} ${progress.done} of ${progress.total}.`;
  if (waves.length === 0 || counts?.waves || counts?.deleted)
    return [progress.wave ? `${heading} At wave ${progress.wave}.` : heading];

  const gone = new Set([...report.deleted, ...report.released, ...report.abandoned]);
  const stuck = new Set(report.stuck.map(({ item }) => item));
  const rows = waves.map((wave, index) => {
    const count = (names: Set<string>): number => wave.filter((name) => names.has(name)).length;
    return {
      left: wave.length - count(gone),
      cells: [index + 1, text(listNames(wave, 3)), `${count(gone)} of ${wave.length}`, count(stuck)],
    };
  });
  const from = Math.max(
    0,
    Math.min(
      rows.findIndex(({ left }) => left > 0),
      rows.length - ROWS_SHOWN,
    ),
  );
  const table = [
    ['Wave', 'Items', 'Gone', 'Stuck'],
    ['-', '-', '-', '-'],
    ...rows.slice(from, from + ROWS_SHOWN).map(({ cells }) => cells),
  ];
  return [heading, table.map((cells) => `| ${cells.join(' | ')} |`).join('\n')];
}
