import type { Json } from '../../model/core/index.js';
import { type Scope, scopeProblems, secretsUsedIn, subjectOf } from '../../model/input/index.js';
import { readSecret } from '../../support/index.js';
import type { NewGraph } from './declared.js';

/** Notes the secrets that each thing uses, and adds a problem for each one that is out of scope or that this worker lacks. */
export function linkSecrets({ things, problems, notes }: NewGraph, scope: Scope): void {
  const checked = new Set<string>();
  for (const { item, thing, owners, specText } of things.values()) {
    if (owners[0]?.path === '' && specText.includes('secrets') && secretsUsedIn(thing.spec as Json).length > 0) {
      notes.push(
        `${item.name} has a placeholder for a secret, which stays text: only an installation file fills it in.`,
      );
    }
    if (!owners[0]?.usesSecrets) continue;
    // The spec is escaped for a second substitution, which happens only for a thing that has `imports`.
    item.imports ??= {};
    const names = secretsUsedIn(thing.spec as Json);
    if (names.length > 0) item.secrets = names;
    for (const name of names.filter((name) => !checked.has(name))) {
      checked.add(name);
      // This comes first, so that a tenant cannot find out which secrets there are.
      const [refused] = scopeProblems(scope, 'secrets', name, { subject: subjectOf(item.name), at: thing.at });
      if (refused) {
        problems.push(refused);
        continue;
      }
      const secret = readSecret(name);
      if ('value' in secret) continue;
      const message = `${subjectOf(item.name)}: ${secret.missing}`;
      problems.push({ code: 'missing-secret', message, at: thing.at && [thing.at] });
    }
  }
}
