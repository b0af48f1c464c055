import type { Notice } from './notice.js';
import { TYPE_PREFIX } from './settings.js';

// Slack takes 3,000 characters in a section.
const SECTION_LIMIT = 2900;

const HEADLINES: Record<string, (data: Notice['data']) => string> = {
  'run.started': () => 'a run has started',
  'run.awaiting-approval': () => 'the run waits for approval',
  'wave.finished': ({ details }) => `wave ${details?.wave} of ${details?.waves} has finished`,
  'item.stuck': ({ item }) => `the deletion of ${item} is stuck`,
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
  const { installation, reason, command, url } = data;
  const headline = `${installation}: ${HEADLINES[type.slice(TYPE_PREFIX.length)]?.(data) ?? type}`;
  const lines = [headline, reason].flatMap((line) => (line?.trim() ? [asText(line)] : []));
  const link = url && `<${asText(url)}|Open the run>`;
  const code = { type: 'rich_text_preformatted', elements: [{ type: 'text', text: command }] };
  return {
    // For the push notice, and for receivers that know no blocks.
    text: [...lines, command && asText(command), link].filter(Boolean).join('\n'),
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      ...lines.map((text) => ({ type: 'section', text: { type: 'plain_text', text, emoji: false } })),
      ...(command ? [{ type: 'rich_text', elements: [code] }] : []),
      ...(link ? [{ type: 'section', text: { type: 'mrkdwn', text: link, verbatim: true } }] : []),
    ],
  };
}
