import { type LoadOptions, loadAll, type Schema, YAMLException } from 'js-yaml';
import { formatBytes, formatCount, type Json, type JsonPath, LIMITS } from '../../model/core/index.js';
import { type Dialect, parseWith } from './dialects.js';
import { lineAt, type Outline, outliner, type RepeatedKey, repeatedKeys } from './outline.js';

/** Its message never quotes the text, which may contain secrets. */
export class YamlError extends Error {
  override name = 'YamlError';

  constructor(
    readonly reason: string,
    readonly line: number,
  ) {
    super(`line ${line}: ${reason}`);
  }
}

export interface Parsed {
  /** An empty document is null. An alias gives the very object of its anchor, so change none in place. */
  documents: Json[];
  /** Keys that a map has twice. The last value is the one in `documents`. */
  repeated: RepeatedKey[];
  /** Whether another dialect could read the text differently. */
  isLossy: boolean;
  /** Whether the text has an integer that a JavaScript number cannot hold exactly. */
  isRounded: boolean;
  /** About the length of the documents as JSON. */
  size: number;
}

/** The documents of YAML or JSON text as Kubernetes tools read them, without the empty ones. */
export const parseDocuments = (text: string): Json[] => parseYaml(text).documents.filter((value) => value !== null);

export function parseYaml(text: string, dialect: Dialect = 'kubectl'): Parsed {
  const { result, ...seen } = parseWith(dialect, (schema) => {
    try {
      return { documents: load(text, { schema }), repeated: [] };
    } catch (error) {
      if (!(error instanceof YamlError && error.reason === REPEATED_KEY)) throw error;
      const outlines = outline(text, schema);
      const repeated = outlines.flatMap((document) => [...repeatedKeys(document)]);
      return { documents: outlines.map(({ value }) => value as Json), repeated };
    }
  });
  const size = measure(result.documents, text.length, (reason, [document, ...path]) => {
    throw new YamlError(reason, lineAt(outlineYaml(text, dialect)[document as number] as Outline, path));
  });
  return { ...result, ...seen, size };
}

/** Parses the text again, with line numbers. Keeping those costs time and memory, so the first parse does not. */
export const outlineYaml = (text: string, dialect: Dialect): Outline[] =>
  parseWith(dialect, (schema) => outline(text, schema)).result;

function outline(text: string, schema: Schema): Outline[] {
  const outlines: Outline[] = [];
  load(text, { schema, json: true, listener: outliner(outlines) });
  return outlines;
}

function load(text: string, options: LoadOptions): Json[] {
  // Files joined with `cat` keep their byte-order marks, and `jq` prints one JSON object after another.
  const joined = text.includes('\uFEFF') ? text.replace(/^\uFEFF/gm, '') : text;
  const stream = /^\s*\{/.test(joined) ? joined.replace(/(\}\s*\n)\{/g, '$1--- {') : joined;
  const limits = { maxDepth: LIMITS.nesting + 2, maxTotalMergeKeys: LIMITS.aliasExpansion };
  try {
    return loadAll(stream, null, { ...options, ...limits }) as Json[];
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const lines = stream.trimEnd().split(/\r\n?|\n/);
    const index = Math.min(error.mark?.line ?? 0, lines.length - 1);
    throw explain(error.reason, lines, index);
  }
}

const REPEATED_KEY = 'duplicated mapping key';
const TOO_DEEP = `lists and maps are nested over ${LIMITS.nesting} deep, the limit`;
const TOO_MANY = `aliases add over ${formatCount(LIMITS.aliasExpansion)} values, the limit`;
const TEMPLATE = 'this looks like a template; render it first, or put the text in quotes';

/** Patterns that explain a syntax error on or just before its line, each with its advice. */
const CAUSES: [RegExp, string][] = [
  [/^(<{7} |={7}$)/, 'the file has a merge conflict'],
  [/^```/, 'remove the ``` lines'],
  [/^\s*\/[/*]/, 'JSON has no comments, and those of YAML start with #'],
  [/(^ *|[:-])\u00A0/, 'replace the no-break space with a plain one'],
  [/[[{,]\s*\$\{\{|[[{].*: \$\{\{/, 'inside [ ] or { }, put ${{ }} in quotes'],
  [/(?<!\$)\{\{/, TEMPLATE],
];

function explain(reason: string, lines: string[], index: number): YamlError {
  const at = (text: string): YamlError => new YamlError(text, index + 1);
  if (reason === REPEATED_KEY) return at(reason);
  if (reason.includes('maxDepth')) return at(TOO_DEEP);
  if (reason.includes('maxTotalMergeKeys')) return at(TOO_MANY);
  if (reason.includes('null byte')) return at('this is not UTF-8 text; save the file as UTF-8');
  // The parser names the alias or tag, which may be a password that starts with * or !.
  const fault = `invalid YAML: ${reason.replace(/(:| "| !<).*/s, '')}`;
  if (/alias|\btag\b/.test(reason)) return at(`${fault}; put text that starts with * or ! in quotes`);
  if (reason.startsWith('tab ')) return at(`${fault}; indent with spaces`);
  // The parser often notices a fault a line or two after its cause.
  for (let line = index; line >= Math.max(0, index - 2); line--) {
    const advice = CAUSES.find(([sign]) => sign.test(lines[line]?.slice(0, 1000) ?? ''))?.[1];
    if (advice) return at(line === index ? `${fault}; ${advice}` : `${fault}; see line ${line + 1}: ${advice}`);
  }
  return at(fault);
}

/** Walks through every alias, but stops at the limits, so an alias bomb or a circular alias costs little. */
function measure(documents: Json[], length: number, refuse: (reason: string, at: JsonPath) => never): number {
  const at: JsonPath = [];
  // Without aliases, a text has fewer values than characters.
  let valuesLeft = length + LIMITS.aliasExpansion;
  let size = 0;
  const visit = (value: Json, step: string | number): void => {
    at.push(step);
    size += typeof value === 'string' ? value.length + 3 : 3;
    if (--valuesLeft < 0) refuse(TOO_MANY, at);
    if (size > LIMITS.bytes) refuse(`with its aliases the file is over ${formatBytes(LIMITS.bytes)}, the limit`, at);
    if (Number.isNaN(value)) refuse('JSON has no .inf or .nan; put it in quotes', at);
    if (typeof value === 'object' && value !== null) {
      if (at.length > LIMITS.nesting) refuse(TOO_DEEP, at);
      if (Array.isArray(value)) value.forEach(visit);
      else {
        for (const key of Object.keys(value)) {
          // `{{ x }}` is valid YAML: a map whose key is a map.
          if (key === '[object Object]') refuse(TEMPLATE, at);
          size += key.length + 3;
          visit(value[key] as Json, key);
        }
      }
    }
    at.pop();
  };
  documents.forEach(visit);
  return size;
}
