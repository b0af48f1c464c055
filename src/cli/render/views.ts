import { asText, counted, GROUP, type JsonObject, listNames } from '../../model/core/index.js';
import type { GraphView, HistoryEntry, InstallationSummary, RevisionSummary } from '../../model/run/index.js';
import { indent, type Line, styled, table } from './text.js';

function withHeader(header: string[], rows: string[][]): Line[] {
  return table([header, ...rows]).map((line, index) => (index === 0 ? styled('bold', line) : line));
}

const toTheSecond = (time: string): string => time.replace(/\.\d+/, '');

function describeRetired({ retired, overdue, nextExpiry = '' }: Partial<InstallationSummary>): string {
  if (!retired) return '';
  return overdue ? `${retired}, ${overdue} overdue` : `${retired}, next due ${toTheSecond(nextExpiry)}`;
}

/** A column in which no installation has anything is left out. */
const COLUMNS: Record<string, (each: InstallationSummary) => string | number | undefined> = {
  NAME: ({ installation }) => installation,
  ITEMS: ({ items }) => items,
  STATE: ({ state }) => state,
  UPDATED: ({ updatedAt }) => updatedAt && toTheSecond(updatedAt),
  REVISION: ({ revision }) => revision,
  RETIRED: (each) => describeRetired(each) || undefined,
  DRIFT: ({ drift }) => drift && (drift.count > 0 ? counted(drift.count, 'item') : 'none'),
  CLUSTER: ({ cluster }) => cluster,
  LABELS: ({ labels }) =>
    labels &&
    Object.entries(labels)
      .map((pair) => pair.join('='))
      .join(),
  REASON: ({ reason, sender }) => reason && `${reason.replace(/\s+/g, ' ').slice(0, 60)} (by ${sender})`,
};

export function renderList(installations: InstallationSummary[]): Line[] {
  if (installations.length === 0) return ['No installations yet. Make one with: coppice apply -f FILE'];
  const columns = Object.entries(COLUMNS).filter(([, cell]) => installations.some((each) => cell(each) !== undefined));
  return withHeader(
    columns.map(([name]) => name),
    installations.map((each) => columns.map(([, cell]) => String(cell(each) ?? ''))),
  );
}

const SIGNS = { create: '+', update: '~', delete: '-', retire: 'retires' };
const CHANGES_NAMED = 3;

function describeRevision({ mode, resumes, restores, changes = {}, reason, sender }: RevisionSummary): string {
  const changed = Object.entries(changes).map(([change, { count, items }]) => {
    const others = count > CHANGES_NAMED ? ` and ${count - CHANGES_NAMED} more` : '';
    return `${SIGNS[change as keyof typeof SIGNS]} ${items.slice(0, CHANGES_NAMED).join(', ')}${others}`;
  });
  const kind = [mode === 'destroy' && mode, resumes && `goes on with ${resumes}`, restores && `returns to ${restores}`];
  const why = reason && `"${reason.trim().replace(/\s+/g, ' ')}"${sender ? ` (by ${sender})` : ''}`;
  return [...kind, ...changed, why].filter(Boolean).join('; ');
}

export const renderRevisions = (revisions: RevisionSummary[]): Line[] =>
  withHeader(
    ['REVISION', 'STATE', 'UPDATED', 'DETAILS'],
    revisions.map((each) => [String(each.number), each.state, toTheSecond(each.updatedAt), describeRevision(each)]),
  );

export function renderOutputs(outputs: JsonObject): Line[] {
  const rows = Object.entries(outputs).map(([name, value]) => [name, asText(value)]);
  if (rows.length === 0)
    return ['No outputs. They come from the "exports" of top-level items, once those are applied.'];
  return withHeader(['NAME', 'VALUE'], rows);
}

export function renderHistory(events: HistoryEntry[]): Line[] {
  return withHeader(
    ['TIME', 'EVENT', 'DETAILS'],
    events.map((event) => [toTheSecond(event.at), event.type, describeEvent(event)]),
  );
}

function describeEvent({ items = [], details = {}, sender, reason }: HistoryEntry): string {
  // The reason of a retirement or a reminder has its items and their date already.
  if (details.retired && reason) return reason;
  const facts = Object.entries(details)
    .filter(([, value]) => value !== 0)
    .map(([name, value]) => `${name}: ${asText(value)}`);
  return [listNames(items), ...facts, sender && `by ${sender}`, reason?.trim().replace(/\s+/g, ' ')]
    .filter(Boolean)
    .join('; ');
}

/** Lists each thing with its dependencies. Groups are listed too: expanding them could make the output quadratic. */
export function renderGraph({ installation, items }: GraphView): Line[] {
  const names = new Map(items.map(({ key, name, type }) => [key, type === GROUP ? `(${name})` : name]));
  const lines = items.flatMap(({ key, type, edges, dirty, onOrphan }) => {
    const traits = [type, ...(onOrphan === 'delete' ? [] : [`onOrphan: ${onOrphan}`]), ...(dirty ? ['dirty'] : [])];
    const needs = edges
      .filter(({ to }) => names.has(to))
      .map(({ to, why, until }) => {
        const remarks = [why, until !== undefined && 'no longer declared'].filter(Boolean).join('; ');
        return `-> ${names.get(to)}${remarks && ` (${remarks})`}`;
      });
    const title = `${names.get(key)} [${traits.join(', ')}]`;
    return [type === GROUP ? styled('dim', title) : title, ...indent(needs)];
  });
  const things = items.filter(({ type }) => type !== GROUP).length;
  return [styled('bold', `${installation}: ${counted(things, 'item')}. "->" reads "depends on".`), ...indent(lines)];
}
