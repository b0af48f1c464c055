import type { EventType, State } from 'js-yaml';
import { isJsonObject, type JsonPath } from '../../model/core/index.js';

/** A parsed value with its line. The children of a map are its keys and values in turn. */
export interface Outline {
  line: number;
  value: unknown;
  children: Outline[];
}

/** A listener for js-yaml that adds each document's outline to `documents`. */
export function outliner(documents: Outline[]): (event: EventType, state: State) => void {
  const open: Outline[] = [];
  return (event, state) => {
    if (event === 'open') {
      open.push({ line: state.line + 1, value: undefined, children: [] });
      return;
    }
    const node = open.pop() as Outline;
    node.value = state.result;
    // js-yaml first tries to read a value as a map's key, and reports the value twice if it is not one.
    const [first] = node.children;
    (open.at(-1)?.children ?? documents).push(first && first.value === node.value ? first : node);
  };
}

function* pairsOf({ value, children }: Outline): Generator<[key: Outline, value: Outline]> {
  if (!isJsonObject(value)) return;
  for (let index = 0; index + 1 < children.length; index += 2) {
    yield [children[index] as Outline, children[index + 1] as Outline];
  }
}

/** The line of the part at `path`, or of the nearest part around it that the text spells out. */
export function lineAt(root: Outline, path: JsonPath): number {
  let [line, node] = [root.line, root];
  for (const step of path) {
    const entry = Array.isArray(node.value) ? node.children[Number(step)] : undefined;
    const pair = entry ? [entry, entry] : [...pairsOf(node)].findLast(([key]) => String(key.value) === String(step));
    if (!pair) break;
    [line, node] = [(pair[0] as Outline).line, pair[1] as Outline];
  }
  return line;
}

export interface RepeatedKey {
  key: string;
  lines: [number, number];
}

export function* repeatedKeys(node: Outline): Generator<RepeatedKey> {
  const seen = new Map<string, number>();
  for (const [{ value, line }] of pairsOf(node)) {
    const key = String(value);
    const first = seen.get(key);
    if (first !== undefined && key !== '<<') yield { key, lines: [first, line] };
    seen.set(key, line);
  }
  for (const child of node.children) yield* repeatedKeys(child);
}
