import { at, type Explained } from '../core/index.js';
import type { Outcome, Phase, Scheduler } from '../plan/index.js';
import type { RunReport, Stuck } from './report.js';

// Listing all that each stuck orphan blocks takes quadratic time. After this many, each lists only what is not yet listed.
const EXACT_BLOCKS_FOR = 100;

/** Returns the report with the outcomes of one phase's steps added. */
export function withOutcomes(report: RunReport, phase: Phase, scheduler: Scheduler): RunReport {
  const results = [...scheduler.results.values()].sort(
    (a, b) => scheduler.waveOf(a.node) - scheduler.waveOf(b.node) || a.node - b.node,
  );
  const nameOf = (node: number): string => at(scheduler.nodes, node).name;
  const explained = (wanted: Outcome): (Explained & { node: number })[] =>
    results
      .filter(({ outcome }) => outcome === wanted)
      .map(({ node, reason = '', cause }) => ({ node, item: nameOf(node), reason, ...(cause && { cause }) }));
  const names = (wanted: Outcome): string[] => explained(wanted).map(({ item }) => item);
  const reasons = (wanted: Outcome): Explained[] => explained(wanted).map(({ node: _, ...entry }) => entry);

  if (phase === 'apply') return { ...report, failed: reasons('failed') };

  // A plan also lists as held what it only expects to be. The outcome of that orphan's step replaces the expectation.
  const decided = new Set(report.held.length > 0 ? results.map(({ node }) => nameOf(node)) : []);
  const deleted = new Set(report.held.length > 0 ? names('deleted') : []);
  const unexpected = report.held.map(({ item }) => item).filter((item) => deleted.has(item));

  const listed = new Uint8Array(scheduler.nodes.length);
  const stuck = explained('stuck').map(({ node, ...entry }, index): Stuck => {
    const unlisted = scheduler.stepsBehind(node, listed);
    return { ...entry, blocks: (index < EXACT_BLOCKS_FOR ? scheduler.stepsBehind(node) : unlisted).map(nameOf) };
  });
  return {
    ...report,
    deleted: [...report.deleted, ...names('deleted')],
    released: [...report.released, ...names('released')],
    abandoned: [...report.abandoned, ...names('abandoned')],
    held: [...report.held.filter(({ item }) => !decided.has(item)), ...reasons('held')],
    waves: unexpected.length > 0 ? [...report.waves, unexpected] : report.waves,
    stuck,
  };
}
