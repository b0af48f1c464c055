import type { JsonPath } from './json.js';

const STEP = /\.([^\s.[\]"'|]+)|\[(\d+)\]|\["([^"]*)"\]|\['([^']*)'\]/y;

/** Reads `a.b[0]["odd.key"]`, and `.` as the whole value. Returns undefined if the text is no such path. */
export function parsePath(text: string): JsonPath | undefined {
  if (text === '.') return [];
  const steps = /^[.[]/.test(text) ? text : `.${text}`;
  const path: JsonPath = [];
  STEP.lastIndex = 0;
  while (STEP.lastIndex < steps.length) {
    const match = STEP.exec(steps);
    if (!match) return undefined;
    path.push(match[1] ?? match[3] ?? match[4] ?? Number(match[2]));
  }
  return path;
}

export function formatPath(path: readonly PropertyKey[]): string {
  const steps = path.map((step) =>
    typeof step === 'string' && /^[\w$-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`,
  );
  return steps.join('').replace(/^\./, '');
}

/** A path as a JSON pointer (RFC 6901), which is how `ignoreFields` takes it, as Flux and Argo CD do. */
export const formatPointer = (path: JsonPath): string =>
  path.map((step) => `/${String(step).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');

export const parsePointer = (pointer: string): string[] =>
  pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
