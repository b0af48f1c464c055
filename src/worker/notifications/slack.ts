import { listNames } from '../../model/core/index.js';
import type { Notice } from './notice.js';
import { TYPE_PREFIX } from './settings.js';

// Slack takes 3,000 characters in a section.
const SECTION_LIMIT = 2900;

const HEADLINES: Record<string, (data: Notice['data']) => string> = {
  'run.started': () => 'a run has started',
  'run.awaiting-approval': () => 'the run waits for approval',
  'wave.finished': ({ details }) => `wave ${details?.wave} of ${details?.waves} has finished`,
  'item.waiting': ({ item, details }) =>
    `the ${details?.phase === 'apply' ? 'apply' : 'deletion'} of ${item} is waiting`,
  'item.stuck': ({ item }) => `the deletion of ${item} is stuck`,
  'items.retired': () => 'data has been retired',
  'items.expiring': () => 'retired data expires within a day',
  'items.expired': () => 'retired data has been deleted',
  'drift.detected': () => 'it has drifted',
  'run.succeeded': () => 'the run has succeeded',
  'run.incomplete': () => 'the run has ended incomplete',
  'run.failed': () => 'the run has failed',
  'run.rolled-back': () => 'the run was rolled back',
  'run.cancelled': () => 'the run was cancelled',
  'run.superseded': () => 'the run was superseded',
};

/** Slack reads these three as markup even where all other markup is off. */
function asText(text: string): string {
  const escaped = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  return escaped.length <= SECTION_LIMIT ? escaped : `${escaped.slice(0, SECTION_LIMIT).replace(/&\w*$/, '')}…`;
}

/** A message for an incoming webhook. Names and reasons can mention nobody and link to nothing. */
export function slackMessage({ type, data }: Notice): object {
  const { installation, reason, nextSteps = [], url, details } = data;
  const headline = `${installation}: ${HEADLINES[type.slice(TYPE_PREFIX.length)]?.(data) ?? type}`;
  const listed = (label: string, names: unknown): string | undefined =>
    Array.isArray(names) && names.length > 0 ? `${label}: ${listNames(names)}` : undefined;
  const labels = Object.entries(data.labels ?? {}).map((pair) => pair.join('='));
  const asked = data.runReason && `Run by ${data.sender ?? 'someone'}: ${data.runReason}`;
  const facts = [
    asked,
    listed('Labels', labels),
    listed('Blocks', details?.blocks),
    listed('Cluster', details?.clusters),
  ];
  const lines = [headline, reason, ...facts].flatMap((line) => (line?.trim() ? [asText(line)] : []));
  const link = url && `<${asText(url)}|Open the run>`;
  const part = (type: string, text: string): object => ({ type, elements: [{ type: 'text', text }] });
  const steps = nextSteps.flatMap(({ purpose, command }) => [
    part('rich_text_section', `${purpose}:`),
    part('rich_text_preformatted', command),
  ]);
  return {
    // This text is for push notifications, and for receivers that cannot show blocks.
    text: [...lines, ...nextSteps.map(({ purpose, command }) => asText(`${purpose}: ${command}`)), link]
      .filter(Boolean)
      .join('\n'),
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      ...lines.map((text) => ({ type: 'section', text: { type: 'plain_text', text, emoji: false } })),
      ...(steps.length > 0 ? [{ type: 'rich_text', elements: steps }] : []),
      ...(link ? [{ type: 'section', text: { type: 'mrkdwn', text: link, verbatim: true } }] : []),
    ],
  };
}
