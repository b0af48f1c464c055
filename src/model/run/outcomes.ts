import { aboutMember, at, type Explained, MultiMap } from '../core/index.js';
import {
  hasStep,
  isDone,
  type Outcome,
  type Phase,
  type Scheduler,
  type StepNode,
  type StepResult,
  shownNames,
} from '../plan/index.js';
import type { RunReport, Stuck } from './report.js';

// Listing all that each stuck orphan blocks takes quadratic time. After this many, each lists only what is not yet listed.
const EXACT_BLOCKS_FOR = 100;

type Entry = Omit<StepResult, 'node'> & { item: string };

/** Returns the report with the outcomes of one phase's steps added. */
export function withOutcomes(report: RunReport, phase: Phase, scheduler: Scheduler): RunReport {
  const { nodes } = scheduler;
  // Every status query comes through here, with up to 100,000 results.
  const results = [...scheduler.results.values()]
    .filter(({ node, outcome }) => phase === 'delete' || outcome === 'failed' || at(nodes, node).unit !== undefined)
    .sort((a, b) => scheduler.waveOf(a.node) - scheduler.waveOf(b.node) || a.node - b.node);
  const entries = entriesOf(results, scheduler);
  const that = (wanted: Outcome): Entry[] => entries.filter(({ outcome }) => outcome === wanted);
  const reasons = (wanted: Outcome): Explained[] => that(wanted).map(explain);
  const names = (wanted: Outcome): string[] => that(wanted).map(({ item }) => item);
  if (phase === 'apply') return { ...report, failed: reasons('failed') };

  // A plan also lists as held what it only expects to be. The outcome of that orphan's step replaces the expectation.
  const decided = new Set(
    report.held.length > 0
      ? shownNames(
          nodes,
          results.map(({ node }) => node),
        )
      : [],
  );
  const deleted = new Set(report.held.length > 0 ? names('deleted') : []);
  const unexpected = report.held.map(({ item }) => item).filter((item) => deleted.has(item));
  const foreign = results.filter(({ cause }) => cause?.kind === 'not-ours').map(({ node }) => at(nodes, node).name);
  const listed = new Uint8Array(nodes.length);
  const stuck = results
    .filter(({ outcome }) => outcome === 'stuck')
    .map((result, index): Stuck => {
      const unlisted = scheduler.stepsBehind(result.node, listed);
      const behind = index < EXACT_BLOCKS_FOR ? scheduler.stepsBehind(result.node) : unlisted;
      return { ...explain(entryOf(nodes, result)), blocks: blockedBy(nodes, result.node, behind) };
    });
  return {
    ...report,
    deleted: [...report.deleted, ...names('deleted')],
    released: [...report.released, ...names('released')],
    abandoned: [...report.abandoned, ...names('abandoned')],
    ...(foreign.length > 0 && { notOurs: [...(report.notOurs ?? []), ...foreign] }),
    held: [...report.held.filter(({ item }) => !decided.has(item)), ...reasons('held')],
    waves: unexpected.length > 0 ? [...report.waves, unexpected] : report.waves,
    stuck,
  };
}

/** The names of the steps `behind` a node. That it blocks its own unit goes without saying. */
export const blockedBy = (nodes: StepNode[], node: number, behind: number[]): string[] =>
  shownNames(nodes, behind).filter((name) => name !== at(nodes, node).unit);

const entryOf = (nodes: StepNode[], { node, outcome, reason, cause }: StepResult): Entry => ({
  item: at(nodes, node).name,
  outcome,
  reason,
  cause,
});

const explain = ({ item, reason = '', cause }: Entry): Explained => ({ item, reason, ...(cause && { cause }) });

/** One entry for each result, except that a unit's steps have one between them. */
function entriesOf(results: StepResult[], { nodes, results: known }: Scheduler): Entry[] {
  const units = new MultiMap<StepResult | undefined>();
  nodes.forEach((node, index) => {
    if (node.unit !== undefined && hasStep(node)) units.add(node.unit, known.get(index));
  });
  const entries: Entry[] = [];
  for (const result of results) {
    const { unit } = at(nodes, result.node);
    if (unit === undefined) entries.push(entryOf(nodes, result));
    else if (units.has(unit)) {
      for (const entry of entriesOfUnit(unit, units.at(unit), nodes)) entries.push(entry);
      units.delete(unit);
    }
  }
  return entries;
}

/** A unit is done only when all its steps are. The members that its deletion has left in place get entries too. */
function entriesOfUnit(unit: string, steps: (StepResult | undefined)[], nodes: StepNode[]): Entry[] {
  const results = steps.filter((result) => result !== undefined);
  const that = (wanted: Outcome): StepResult[] => results.filter(({ outcome }) => outcome === wanted);
  const followers = new Set(that('held').flatMap(({ node }) => at(nodes, node).holds ?? []));
  const obstacle = that('failed')[0] ?? that('held').find(({ node }) => !followers.has(node)) ?? that('held')[0];
  if (obstacle) {
    const { item, outcome, reason = '', cause } = entryOf(nodes, obstacle);
    return [{ item: unit, outcome, reason: aboutMember(unit, item, reason), cause }];
  }
  if (!steps.every((result) => isDone(result?.outcome))) return [];
  const isMember = ({ node }: StepResult): boolean => at(nodes, node).name !== unit;
  const ends = results.filter((result) => !isMember(result));
  const { outcome } = ends.find((end) => end.outcome !== 'deleted') ?? ends[0] ?? at(results, 0);
  const left =
    outcome === 'deleted'
      ? that('abandoned').filter(
          (result) => isMember(result) && (result.reason || at(nodes, result.node).kind === 'abandon'),
        )
      : [];
  return [{ item: unit, outcome }, ...left.map((result) => entryOf(nodes, result))];
}
