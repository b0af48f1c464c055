// An item's own word on when objects of a kind are ready: CEL expressions over the object's top-level fields.
import type { Environment } from '@marcbachmann/cel-js';
import * as z from 'zod';
import { isJsonObject, type Json } from '../../model/core/index.js';
import { type GroupKind, type KubeObject, kindName } from '../objects/object.js';

const expression = z.string().min(1).max(4000);

export const healthSchema = z.array(
  z.strictObject({
    kind: z.string().min(1).describe('Such as Database, or Database.example.com with its API group.'),
    ready: expression.describe('A CEL expression that is true once the object is ready.'),
    failed: expression.optional().describe('A CEL expression that is true if the object has failed for good.'),
  }),
);

export type HealthRule = z.infer<typeof healthSchema>[number];
export type Health = Omit<HealthRule, 'kind'>;

/** A rule that names the group wins over one that does not. */
export function healthOf(rules: HealthRule[] | undefined, of: GroupKind): Health | undefined {
  const rule = rules?.find(({ kind }) => kind === kindName(of)) ?? rules?.find(({ kind }) => kind === of.kind);
  return rule && { ready: rule.ready, ...(rule.failed && { failed: rule.failed }) };
}

let loading: Promise<Environment> | undefined;

function cel(): Promise<Environment> {
  loading ??= import('@marcbachmann/cel-js').then(
    ({ Environment }) =>
      new Environment({
        unlistedVariablesAreDyn: true,
        enableOptionalTypes: true,
        homogeneousAggregateLiterals: false,
      }),
  );
  return loading;
}

// The library's messages go on to quote the expression.
const summaryOf = (error: unknown): string => String((error as Error).message).split('\n')[0] ?? '';

/** Returns what is wrong with each expression that could never be true or false, and its place in `rules`. */
export async function healthFaults(rules: HealthRule[] = []): Promise<{ at: [number, string]; fault: string }[]> {
  if (rules.length === 0) return [];
  const environment = await cel();
  return rules.flatMap((rule, index) =>
    (['ready', 'failed'] as const).flatMap((key) => {
      const { error, type } = environment.check(rule[key] ?? 'true');
      if (type === 'bool' || type === 'dyn') return [];
      const why = error ? `is not valid CEL: ${summaryOf(error)}` : `must be true or false, and is of the type ${type}`;
      return { at: [index, key] as [number, string], fault: `health of ${rule.kind}: ${key} ${why}` };
    }),
  );
}

/** As in Kubernetes, a whole number is an `int`. */
function asCel(value: Json | undefined): unknown {
  if (Array.isArray(value)) return value.map(asCel);
  if (isJsonObject(value)) return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, asCel(each)]));
  return Number.isSafeInteger(value) ? BigInt(value as number) : value;
}

/** Returns true or false, or why the expression has neither value, as when a field is not there yet. */
export async function evaluate(text: string, live: KubeObject): Promise<boolean | string> {
  const environment = await cel();
  try {
    const value = environment.evaluate(text, asCel(live) as Record<string, unknown>);
    return typeof value === 'boolean' ? value : 'it is neither true nor false';
  } catch (error) {
    // Other messages can quote a value of the object, which may be a Secret.
    const summary = summaryOf(error);
    return /^(No such key|Unknown variable|no such overload)/i.test(summary) ? summary : 'it cannot be evaluated';
  }
}
