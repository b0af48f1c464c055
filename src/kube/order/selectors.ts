import { type Json, type JsonObject, MultiMap } from '../../model/core/index.js';
import { objectsAt, textAt, textsAt } from '../objects/paths.js';

const requiredLabels = (selector: Json | undefined): [string, Json][] =>
  Object.entries(objectsAt(selector, 'matchLabels')[0] ?? {});

/** Whether a label selector matches. One that is absent or empty matches everything. */
export function selects(selector: Json | undefined, labels: JsonObject): boolean {
  return (
    requiredLabels(selector).every(([key, value]) => labels[key] === value) &&
    objectsAt(selector, 'matchExpressions').every((expression) => holdsFor(expression, labels))
  );
}

function holdsFor(expression: JsonObject, labels: JsonObject): boolean {
  const key = textAt(expression, 'key');
  const listed = textsAt(expression, 'values').some((value) => value === labels[key]);
  switch (expression.operator) {
    case 'In':
      return listed;
    case 'NotIn':
      return !listed;
    case 'Exists':
      return Object.hasOwn(labels, key);
    default:
      return !Object.hasOwn(labels, key);
  }
}

/** An index for label selectors. A lookup checks only the entries that have the selector's rarest label. */
export class LabelIndex<Value> {
  readonly #entries = new MultiMap<{ labels: JsonObject; value: Value }>();

  /** A selector sees only the values of its own `scope`, such as a namespace. */
  add(scope: string, labels: JsonObject, value: Value): void {
    const entry = { labels, value };
    this.#entries.add(scope, entry);
    for (const [key, text] of Object.entries(labels)) this.#entries.add(`${scope} ${key}=${text}`, entry);
  }

  select(scope: string, selector: Json): Value[] {
    return requiredLabels(selector)
      .map(([key, text]) => this.#entries.at(`${scope} ${key}=${text}`))
      .reduce((fewest, entries) => (entries.length < fewest.length ? entries : fewest), this.#entries.at(scope))
      .filter(({ labels }) => selects(selector, labels))
      .map(({ value }) => value);
  }
}
