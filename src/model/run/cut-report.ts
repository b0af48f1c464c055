import { withCode } from '../core/index.js';
import type { RunReport } from './report.js';

// With every list this long, in three-byte characters, a report still fits Temporal's 2 MiB for a payload.
const LIST_CHARACTERS = 32_000;
const BLOCKS_SHOWN = 50;

/** The first entries of a list that fit the budget. */
function fitting<T>(list: T[]): T[] {
  // In a workflow's sandbox, looking a global up costs more than this call.
  const { stringify } = JSON;
  let left = LIST_CHARACTERS;
  const end = list.findIndex((entry) => {
    left -= stringify(entry).length + 1;
    return left < 0;
  });
  return end === -1 ? list : list.slice(0, end);
}

/** Returns the report for Temporal's history: long lists are cut and counted, and diffs, which show specs, are left out. */
export function cutReport({ diffs: _, ...report }: RunReport): RunReport {
  const counts = { ...report.counts };
  const cut = <T>(name: string, list: T[]): T[] => {
    const kept = fitting(list);
    if (kept.length < list.length) counts[name] = Math.max(list.length, counts[name] ?? 0);
    return kept;
  };
  const blocked = report.stuck.reduce((most, { blocks }) => Math.max(most, blocks.length), 0);
  if (blocked > BLOCKS_SHOWN) counts.blocks = blocked;
  const stuck = report.stuck.map((entry) => ({ ...entry, blocks: entry.blocks.slice(0, BLOCKS_SHOWN) }));

  const cutWaves = (name: string, all: string[][]): string[][] => {
    let room = cut(name, all.flat()).length;
    return all
      .map((wave) => {
        const kept = wave.slice(0, room);
        room -= kept.length;
        return kept;
      })
      .filter((wave) => wave.length > 0);
  };

  const lists = Object.entries({ ...report, stuck, problems: report.problems.map(withCode) })
    .filter(([name, value]) => Array.isArray(value) && name !== 'waves' && name !== 'deleteFirst')
    .map(([name, list]) => [name, cut(name, list as unknown[])]);
  const rollback = report.rollback && {
    ...report.rollback,
    notRestored: cut('notRestored', report.rollback.notRestored),
  };
  return {
    ...report,
    ...Object.fromEntries(lists),
    waves: cutWaves('waves', report.waves),
    ...(report.deleteFirst && { deleteFirst: cutWaves('deleteFirst', report.deleteFirst) }),
    ...(rollback && { rollback }),
    ...(report.outlook && { outlook: { ...report.outlook, risks: cut('risks', report.outlook.risks) } }),
    ...(Object.keys(counts).length > 0 && { counts }),
  };
}
