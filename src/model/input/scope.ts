// A scope limits what a run may use. The caller gives it and no file can, so it confines a tenant's input.

import { type JsonPath, listNames, PermanentError, type Problem, type ThingRecord } from '../core/index.js';
import { subjectOf } from './flatten-declare.js';
import type { Options } from './options.js';
import { quote } from './schema-problems.js';

/** A list that is left out limits nothing. `secretsInScope` has the one exception. */
export type Scope = NonNullable<Options['scope']>;

const NOUNS: Record<keyof Scope, string> = {
  contexts: 'the context',
  namespaces: 'the Namespace',
  secrets: 'the secret',
  types: 'the type',
};

/** Returns undefined if the scope allows the name. The empty Namespace stands for the cluster as a whole. */
export function whyOutOfScope(scope: Scope | undefined, list: keyof Scope, name: string): string | undefined {
  const allowed = scope?.[list];
  if (!allowed || allowed.includes(name)) return undefined;
  const fault = name === '' ? 'it is not within one Namespace' : `${NOUNS[list]} ${quote(name)} is out of scope`;
  return `${fault}; scope.${list} has ${allowed.length > 0 ? `only ${listNames(allowed)}` : 'none'}`;
}

/** Returns one problem, or none if the scope allows the name. */
export function scopeProblems(
  scope: Scope | undefined,
  list: keyof Scope,
  name: string,
  { subject, at }: { subject: string; at?: JsonPath },
): Problem[] {
  const why = whyOutOfScope(scope, list, name);
  return why ? [{ code: 'out-of-scope', message: `${subject}: ${why}`, at: at && [at] }] : [];
}

/** Ends planning at once, so that nothing out of scope is read for the plan. In a step, it fails the item. */
export class OutOfScope extends PermanentError {
  constructor(readonly problems: Problem[]) {
    super(problems.map(({ message }) => message).join('. '));
  }
}

/** Throws with all the problems if any is about the scope. */
export function requireInScope(problems: Problem[]): void {
  if (problems.some(({ code }) => code === 'out-of-scope')) throw new OutOfScope(problems);
}

/**
 * The scope that decides which secrets an input may read. A program may have put its users' text into what it built, so
 * that reads only the listed ones. An input that was admitted earlier and has no scope keeps reading what it did.
 */
export function secretsInScope(scope: Scope | undefined, input: { isFromFiles: boolean; isNew: boolean }): Scope {
  const isOpen = input.isFromFiles || (!input.isNew && !scope);
  return { secrets: scope?.secrets ?? (isOpen ? undefined : []) };
}

/** Checks where a recorded thing is, which may be outside a scope that was given later. */
export function recordProblems(
  scope: Scope | undefined,
  { name, facts = {} }: Pick<ThingRecord, 'name' | 'facts'>,
): Problem[] {
  const about = { subject: subjectOf(name) };
  const namespace = facts.kind === 'Namespace' && facts.group === '' ? facts.name : facts.namespace;
  return [
    ...(typeof facts.context === 'string' ? scopeProblems(scope, 'contexts', facts.context, about) : []),
    ...(typeof namespace === 'string' ? scopeProblems(scope, 'namespaces', namespace, about) : []),
  ];
}
