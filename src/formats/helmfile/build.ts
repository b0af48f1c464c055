import { existsSync } from 'node:fs';
import { delimiter, dirname, resolve } from 'node:path';
import { InvalidInputError, type Json } from '../../model/core/index.js';
import { displayPath, readText } from '../files/disk.js';
import type { Reading } from '../files/reading.js';
import { findTool, runTool, ToolError } from '../files/tools.js';
import { type Part, YamlFile } from '../files/yaml-file.js';
import { refuseBuildHooks } from './hooks.js';
import { type EmbedValues, needsHelmfile } from './values.js';

/** A helmfile as helmfile has resolved it: one document for it and for each file under `helmfiles`, in their order. */
export interface Built {
  documents: Part[];
  embed: EmbedValues;
}

const YAML_1_1_BOOLEAN = /"(y|n|yes|no|on|off)"/i;

/** Runs `helmfile build`. Throws `InvalidInputError` if it fails. */
export async function buildHelmfile(path: string, environment: string | undefined, reading: Reading): Promise<Built> {
  refuseBuildHooks(path);
  const [helmfile, helm] = [await findTool('helmfile', reading), await findTool('helm', reading)];
  const build = async (flags: string[], env: NodeJS.ProcessEnv = {}): Promise<Part[]> => {
    const selection = ['--file', resolve(path), ...(environment ? [`--environment=${environment}`] : [])];
    const text = await runTool(helmfile, [...selection, '--quiet', 'build', ...flags], {
      ...env,
      PATH: `${process.env.PATH}${delimiter}${dirname(helm)}`,
      // Newer versions then also refuse the hooks of remote files, which `refuseBuildHooks` cannot see.
      HELMFILE_DISABLE_HOOKS: 'true',
    }).catch((error: unknown) => Promise.reject(error instanceof ToolError ? buildFailure(path, error) : error));
    return documentsOfBuild(text, reading);
  };
  const documents = await build([]);

  // Plain values files are read from disk. `--embed-values` would drop their later documents, so it runs only on demand.
  let embedded: Promise<Part[]> | undefined;
  let embeddedAsHelmReads: Promise<Part[]> | undefined;
  const embed = async (release: Part): Promise<Json[]> => {
    const place = documents.findIndex(({ file }) => file === release.file);
    const valuesIn = async (all: Promise<Part[]>): Promise<Json[]> => {
      const same = (await all)[place]?.get(...release.path.slice(1));
      if (same?.get('name').value !== release.get('name').value) throw new Error('two builds gave different releases');
      return same?.get('values').children.map(({ value }) => value as Json) ?? [];
    };
    embedded ??= build(['--embed-values']);
    const values = await valuesIn(embedded);
    const rendered = values.filter((_, index) => needsHelmfile(release.get('values', index).text ?? ''));
    if (!YAML_1_1_BOOLEAN.test(JSON.stringify(rendered))) return values;
    // Helm reads an unquoted `no` as false. helmfile's default YAML library embeds it as text, and its older one does not.
    embeddedAsHelmReads ??= build(['--embed-values'], { HELMFILE_GO_YAML_V3: 'false' });
    return valuesIn(embeddedAsHelmReads);
  };
  return { documents, embed };
}

function buildFailure(path: string, { message }: ToolError): InvalidInputError {
  // After its first paragraph, helmfile quotes source lines and the output of programs, which can contain secrets.
  const words = message.replace(/^err: /m, '').split(/\n(?:\n|>? +\d+ \|)/)[0] ?? '';
  const isOldTemplate = !path.endsWith('.gotmpl') && readText(path).includes('{{');
  const hint = isOldTemplate ? ' (since version 1, helmfile renders only files that end in .gotmpl)' : '';
  const fault = `helmfile cannot build it${hint}: ${words.replace(/\s*\n\s*/g, ' ').slice(0, 1500)}`;
  return new InvalidInputError([{ message: fault, where: [displayPath(path)] }]);
}

const SOURCE_COMMENT = /^(?=# {2}Source: )/m;

/** Whether this text is the output of `helmfile build`. */
export const isBuildOutput = (text: string): boolean => SOURCE_COMMENT.test(text) && /^filepath: /m.test(text);

/** Splits the output of `helmfile build` by source file, so that paths and error locations refer to that file. */
export function documentsOfBuild(text: string, reading: Reading, fallbackFolder = resolve()): Part[] {
  reading.charge(text.length, 'the output of helmfile');
  return text.split(SOURCE_COMMENT).flatMap((section) => {
    const source = /^# {2}Source: (.*?)\r?$/m.exec(section)?.[1];
    if (!source) return [];
    const folder = existsSync(source) ? dirname(resolve(source)) : fallbackFolder;
    return new YamlFile(section, folder, (line) => locateInSource(source, section.split('\n')[line - 1])).documents();
  });
}

/** Returns `file:line` if exactly one line of the source matches the built line, or else its key. Otherwise the file. */
function locateInSource(source: string, builtLine = ''): string {
  const bare = (line: string): string => line.replace(/^[\s-]+|["']|\s+(#.*)?$/g, '');
  const lines = existsSync(source) ? readText(source).split('\n').map(bare) : [];
  const [key] = bare(builtLine).split(':');
  const tests = [(line: string) => line === bare(builtLine), (line: string) => line.startsWith(`${key}:`)];
  const test = tests.find((each) => lines.filter(each).length === 1);
  return displayPath(source) + (test ? `:${lines.findIndex(test) + 1}` : '');
}
