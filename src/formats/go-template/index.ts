import { join } from 'node:path';
import { InvalidInputError, type Json } from '../../model/core/index.js';
import { bundleOf } from '../../model/input/index.js';
import { withScratchFolder } from '../../support/processes/index.js';
import type { Reading } from '../files/reading.js';
import { findTool, runTool, ToolError } from '../files/tools.js';
import { rewriteTemplate, withoutMarks } from './rewrite.js';

export { comparedWords } from './rewrite.js';

/** The text of a template, and a function that turns one of its lines into `file:line`. */
export interface Template {
  text: string;
  where(line: number): string;
}

/** What a template can call besides Go's own functions and Sprig's. */
export interface Library {
  /** Each gets its arguments as text. A component descriptor is passed as `NAME:VERSION`. */
  functions: Record<string, (...args: string[]) => Json>;
  /** Functions that a template must not use, each with the reason. */
  refused: Record<string, string>;
  /** Finds the template that `include` names. Throws if there is none. */
  include(path: string): Template;
  /** Calls that are likely to be made. Answering them in advance saves a run of Helm for each. */
  likelyCalls: string[][];
}

/** A template uses a function that is refused. */
export class RefusedFunctionError extends InvalidInputError {}

export interface Rendered {
  /** A missing value is written as `<no value>`, as Go writes it. */
  text: string;
  /** For each line of the text, the line of the template that produced it. */
  lines: number[];
}

const OUTSIDE = 'a template cannot read the cluster, the network or the environment; pass the value as an import';
const ALWAYS_REFUSED = {
  lookup: OUTSIDE,
  env: OUTSIDE,
  expandenv: OUTSIDE,
  getHostByName: OUTSIDE,
  tpl: 'use include',
};

const MOST_CALLS = 500;
const SEPARATOR = '\x1f';

// `include` returns the output unchanged, whereas Helm removes `<no value>` from what it prints. Base64 hides it from that.
const MAIN = 'output: "{{ include "t/templates/_.tpl" (.Files.Get "input.json" | fromJson) | b64enc }}"';

// A call is answered by a template that is named after the function and its arguments. If there is none, Helm fails with
// that name, and is run again with the answer. An included file is added in the same way.
const DISPATCH = `
{{- define "coppice.call" }}{{ $words := list }}
  {{- range . }}{{ $words = append $words (include "coppice.word" .) }}{{ end }}
  {{- include (printf "coppice.answer.%x" (join "\\x1f" $words)) . }}
{{- end }}
{{- define "coppice.word" }}
  {{- if kindIs "map" . }}{{ .component.name }}:{{ .component.version }}{{ else }}{{ . }}{{ end }}
{{- end }}
{{- define "coppice.include" }}{{ include (printf "t/templates/_%x.tpl" (first .)) (last .) }}{{ end }}
`;

const toHex = (text: string): string => Buffer.from(text).toString('hex');
const fromHex = (hex: string): string => Buffer.from(hex, 'hex').toString();
const toBase64 = (text: string): string => Buffer.from(text).toString('base64');

/**
 * Returns a function that renders a Go template, with Helm as the engine. Both throw `InvalidInputError` with the
 * template's file and line. `now` is the same in each rendering.
 */
export function compileTemplate(
  template: Template,
  library: Library,
  reading: Reading,
): (input: Json) => Promise<Rendered> {
  const functions = { ...library.functions, fail: (message = ''): Json => raise(message) };
  const refused: Record<string, string> = { ...ALWAYS_REFUSED, ...library.refused };
  const now = `(toDate "2006-01-02T15:04:05.999Z07:00" "${new Date().toISOString()}")`;
  const sources = new Map<string, Template>();
  const files = new Map([
    ['Chart.yaml', 'apiVersion: v2\nname: t\nversion: 1.0.0'],
    ['templates/main.yaml', MAIN],
  ]);
  const answers = new Map<string, string>();

  /** `id` is the path of an included file in hexadecimal, or "" for the template itself. */
  function addTemplate(id: string, source: Template): void {
    const pipelineOf = (name: string, line: number): string | undefined => {
      if (Object.hasOwn(refused, name)) {
        const message = `the template function ${name} is not supported: ${refused[name]}`;
        throw new RefusedFunctionError([{ message, where: [source.where(line)] }]);
      }
      if (name === 'include') return 'include "coppice.include"';
      if (!Object.hasOwn(functions, name)) return undefined;
      return `concat (list "${name}") | include "coppice.call" | b64dec | fromJsonArray | first`;
    };
    sources.set(id, source);
    // An included file gets no marks, since its output may be piped into a function.
    files.set(`templates/_${id}.tpl`, rewriteTemplate(source.text, { pipelineOf, now, marksLines: id === '' }));
  }

  function addAnswer([name = '', ...args]: string[]): void {
    if (answers.size >= MOST_CALLS + library.likelyCalls.length) raise(`over ${MOST_CALLS} different calls, the limit`);
    const answer = toBase64(JSON.stringify([functions[name as 'fail'](...args)]));
    const id = toHex([name, ...args].join(SEPARATOR));
    answers.set(id, `{{ define "coppice.answer.${id}" }}${answer}{{ end }}`);
  }

  /** Adds what Helm's error says is missing. Throws if the error is of another kind. */
  function addMissing({ message }: ToolError): void {
    const [, call, file] = /no template "(?:coppice\.answer\.(\w+)|t\/templates\/_(\w+)\.tpl)"/.exec(message) ?? [];
    const place = [...message.matchAll(/t\/templates\/_(\w*)\.tpl:(\d+)(:\d+)?\)?:?/g)].at(-1);
    const where = [sources.get(place?.[1] ?? '')?.where(Number(place?.[2] ?? 1)) as string];
    try {
      if (call) addAnswer(fromHex(call).split(SEPARATOR));
      else if (file) addTemplate(file, library.include(fromHex(file)));
      else raise(explain(place ? message.slice(place.index + place[0].length) : message));
    } catch (error) {
      if (error instanceof InvalidInputError) throw error;
      throw new InvalidInputError([{ message: `the template fails: ${(error as Error).message}`, where }]);
    }
  }

  addTemplate('', template);
  for (const call of library.likelyCalls) addAnswer(call);
  return async (input) => {
    const helm = await findTool('helm', reading);
    files.set('input.json', JSON.stringify(input));
    for (;;) {
      files.set('templates/_calls.txt', [DISPATCH, ...answers.values()].join('\n'));
      try {
        return withoutMarks(await runChart(helm, files));
      } catch (error) {
        if (!(error instanceof ToolError)) throw error;
        addMissing(error);
      }
    }
  };
}

function raise(message: string): never {
  throw new Error(message);
}

/** Go's own words from Helm's error, on one line. */
const explain = (text: string): string =>
  text
    .replace(/Use --debug flag.*/s, '')
    .replace(/executing "[^"]*" |t\/templates\/\w*\.tpl:/g, '')
    .replace(/\s+/g, ' ')
    .trim()
    .slice(0, 500);

/** `helm template` contacts no cluster. It gets no kubeconfig and no plugins all the same. */
async function runChart(helm: string, files: Map<string, string>): Promise<string> {
  const output = await withScratchFolder(bundleOf(Object.fromEntries(files)), (folder) =>
    runTool(helm, ['template', 't', folder], { KUBECONFIG: join(folder, 'none'), HELM_NO_PLUGINS: '1' }),
  );
  return Buffer.from(/^output: "(.*)"/m.exec(output)?.[1] ?? '', 'base64').toString();
}
