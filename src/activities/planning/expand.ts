import { GROUP, groupBy, isPermanent, MultiMap, type Problem } from '../../model/core/index.js';
import { keyByPath } from '../../model/declare/index.js';
import {
  type ExpandContext,
  type Expansion,
  type FlatItem,
  importsUsedIn,
  OutOfScope,
  schemaProblems,
  subjectOf,
  type Thing,
} from '../../model/input/index.js';
import type { Provider } from '../../providers/contract/index.js';
import type { Runtime } from '../runtime.js';

/** A provider could not look at its target. Planning is tried again, and then fails the run. */
export class PlanningError extends Error {
  override name = 'PlanningError';
}

/** Calls a provider during planning. A permanent error is added to `problems`; any other is thrown for a retry. */
export async function consult<T>(problems: Problem[], question: () => Promise<T>): Promise<T | undefined> {
  try {
    return await question();
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    if (!isPermanent(error)) throw new PlanningError(message);
    const { cause } = error as Error;
    for (const problem of cause instanceof OutOfScope ? cause.problems : [{ message }]) problems.push(problem);
    return undefined;
  }
}

export interface TypedExpansion extends Expansion<unknown> {
  provider: Provider;
}

/** Has each provider check its items and turn them into things. A provider that has only orphans is called too. */
export async function expandAll(
  providers: Runtime['providers'],
  items: FlatItem[],
  context: ExpandContext,
  problems: Problem[],
): Promise<TypedExpansion[]> {
  const byType = new MultiMap<FlatItem>();
  for (const record of context.recorded.values()) {
    if (record.type === GROUP || record.memberOf || byType.has(record.type)) continue;
    byType.set(record.type, []);
    if (providers.has(record.type)) continue;
    const advice = 'start the worker with its --provider, or forget the item';
    problems.push({ message: `${subjectOf(record.name)}: no provider has its type ${record.type}; ${advice}` });
  }
  for (const item of items) byType.add(item.type, item);

  const expansions: TypedExpansion[] = [];
  for (const [type, provider] of providers) {
    const ofType = byType.get(type);
    if (!ofType) continue;
    if (provider.refusal && !context.offline) {
      const [first] = ofType;
      const subject = first ? subjectOf(first.path) : `the recorded ${type} items`;
      problems.push({ message: `${subject}: ${provider.refusal}`, at: first && [first.at] });
    }
    const valid = ofType.flatMap((item) => validated(provider, item, problems));
    const expansion = await consult(
      problems,
      async () => provider.expand?.(valid, context) ?? oneThingEach(provider, valid, context.installation),
    );
    for (const problem of expansion?.problems ?? []) problems.push(problem);
    if (expansion) expansions.push(...byProvider({ ...expansion, provider }, providers));
  }
  return expansions;
}

/** Gives the things that name a `type` of their own to that provider. */
function byProvider(expansion: TypedExpansion, providers: Runtime['providers']): TypedExpansion[] {
  const others = groupBy(expansion.things, ({ type }) => type);
  if (others.size === 0) return [expansion];
  return [
    { ...expansion, things: expansion.things.filter(({ type }) => !type) },
    ...[...others].map(([type, things]) => ({ things, provider: providers.get(type) as Provider })),
  ];
}

function validated({ schema }: Provider, item: FlatItem, problems: Problem[]): FlatItem<unknown>[] {
  const parsed = schema.safeParse(item.spec);
  if (parsed.success) return [{ ...item, spec: parsed.data }];
  const place = { schema, value: item.spec, at: item.specAt, subject: subjectOf(item.path) };
  for (const problem of schemaProblems(parsed.error, place)) problems.push(problem);
  return [];
}

function oneThingEach(provider: Provider, items: FlatItem<unknown>[], installation: string): Expansion<unknown> {
  const problems: Problem[] = [];
  const keyOf = ({ spec, id, path, specAt }: FlatItem<unknown>): string => {
    const identity = provider.identity?.(spec);
    if (identity === undefined) return id ? `${provider.type}#${id}` : keyByPath(provider.type, installation, path);
    if (importsUsedIn(identity).length > 0) {
      const fault = 'an import cannot be part of what identifies it; use a parameter';
      problems.push({ message: `${subjectOf(path)}: ${fault}`, at: [specAt] });
    }
    return `${provider.type}:${identity}`;
  };
  const things = items.map(
    (item): Thing<unknown> => ({ key: keyOf(item), name: item.path, item: item.path, spec: item.spec, at: item.at }),
  );
  return { things, problems };
}
