import { type Json, valueAt } from '../../model/core/index.js';

// The part of Kubernetes' JSONPath that selects fields: `.a`, `['a']`, `[0]`, `[*]` and `[?(@.type == "Ready")]`.
const STEP =
  /\.((?:\\.|[^.[\\\s])+)|\[(?:['"]([^'"]*)['"]|(-?\d+|\*)|\?\(\s*@((?:\\.|[^\s=!<>)])*)\s*(?:([=!]=)\s*('[^']*'|"[^"]*"|[^\s)]+))?\s*\))\]/gy;

type Step = (value: Json) => (Json | undefined)[];

const entriesOf = (value: Json): Json[] => (typeof value === 'object' && value !== null ? Object.values(value) : []);

/** Returns a function that finds the values at a path. Returns undefined if the path has other syntax than the above. */
export function compileJsonPath(text: string): ((root: Json) => Json[]) | undefined {
  const path = text
    .replace(/^\{(.*)\}$/s, '$1')
    .replace(/^\$?(?![.[$]|$)/, '.')
    .replace(/^\$/, '');
  const matches = [...path.matchAll(STEP)];
  const steps = matches.map(stepOf);
  if (matches.map(([whole]) => whole).join('') !== path || steps.includes(undefined)) return undefined;
  return (root) =>
    (steps as Step[]).reduce((values, step) => values.flatMap(step).filter((value) => value !== undefined), [root]);
}

function stepOf([, field, quoted, index, filtered, operator, literal = '']: string[]): Step | undefined {
  if (field === '*' || index === '*') return entriesOf;
  if (index !== undefined) return (value) => (Array.isArray(value) ? [value.at(Number(index))] : []);
  if (filtered === undefined) return (value) => [valueAt(value, [(field ?? quoted ?? '').replace(/\\(.)/g, '$1')])];
  const select = compileJsonPath(filtered);
  const wanted = literal.replace(/^['"]|['"]$/g, '');
  const passes = (found: Json): boolean => !operator || (String(found) === wanted) === (operator === '==');
  return select && ((value) => entriesOf(value).filter((entry) => select(entry).some(passes)));
}
