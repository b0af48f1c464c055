import pLimit from 'p-limit';
import { at, cached, MultiMap, type Problem, type ThingRecord } from '../../model/core/index.js';
import type { Planned } from '../../model/plan/index.js';
import type { RunReport } from '../../model/run/index.js';
import type { Subject } from '../../providers/contract/index.js';
import { secretsOfRecords } from '../known-secrets.js';
import type { Runtime } from '../runtime.js';
import type { NewGraph } from './declared.js';
import { diffMaskers } from './diff-masks.js';
import { consult } from './expand.js';
import { subjectFor } from './observe.js';
import { declaredSecrets } from './secret-values.js';
import { specsOf } from './specs.js';

const DIFFS_AT_ONCE = 32;

interface PlanFacts {
  records: ThingRecord[];
  planned: Planned;
  problems: Problem[];
  /** The values of the secret parameters. */
  parameters: string[];
  trials: ReadonlyMap<string, unknown> | undefined;
}

/** The diffs of a plan's applies. A secret of any thing of the run, old or new, is masked in all of them. */
export async function diffsOf(
  runtime: Runtime,
  declaration: NewGraph,
  { records, planned, problems, parameters, trials }: PlanFacts,
): Promise<RunReport['diffs']> {
  const { things, items } = declaration;
  const { applies } = planned;
  const recorded = new Map(records.map((record) => [record.key, record]));
  const stepping = applies.items.flatMap(
    (place, node) => (applies.actions[node] && things.get(at(items, place).key)) || [],
  );
  if (!stepping.some(({ provider }) => provider.diff)) return [];
  const live = await liveSecrets(runtime, declaration, records, problems);
  const secrets = [
    ...new Set([
      ...parameters,
      ...declaredSecrets(declaration),
      ...(await secretsOfRecords(runtime, records)),
      ...live,
    ]),
  ];
  // The members of a release share its spec, which has the whole chart in it.
  const maskers = new Map<ThingRecord | undefined, ReturnType<typeof maskerFor>>();
  const maskerFor = diffMaskers(runtime.store, secrets);
  const diffs = await pLimit(DIFFS_AT_ONCE).map(stepping, async (declared) => {
    const record = recorded.get(declared.item.key);
    const subject = subjectFor(declared, record);
    // A member was applied with the values of the head that it had then.
    const applied = recorded.get(record?.memberOf ?? '') ?? record;
    // The values of `${{ secrets.NAME }}` at the last apply are not stored, so they could not be masked.
    if (applied?.secrets && declared.provider.diff) {
      return [{ item: subject.name, diff: `${subject.name}: no diff, since it was applied with secrets\n` }];
    }
    const diff = await consult(problems, async () => declared.provider.diff?.(subject, trials?.get(subject.key)));
    if (!diff) return [];
    const masker = cached(maskers, applied, () => maskerFor(applied));
    return [{ item: subject.name, diff: (await masker)(diff) }];
  });
  return diffs.flat();
}

/** What the declared and the recorded things hold now. A chart's generated values are nowhere else. */
async function liveSecrets(
  { store, providers }: Runtime,
  { things }: NewGraph,
  records: ThingRecord[],
  problems: Problem[],
): Promise<string[]> {
  const subjects = new MultiMap<Subject<unknown>>();
  for (const declared of things.values()) subjects.add(declared.item.type, subjectFor(declared, undefined));
  const others = records.filter(({ key, type }) => !things.has(key) && providers.get(type)?.liveSecrets);
  for (const [index, spec] of (await specsOf(store, others)).entries()) {
    const { key, name, type } = at(others, index);
    subjects.add(type, { key, name, spec });
  }
  const found: string[][] = [];
  for (const [type, list] of subjects)
    found.push((await consult(problems, async () => providers.get(type)?.liveSecrets?.(list))) ?? []);
  return found.flat();
}
