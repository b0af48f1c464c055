import type { Source } from '../../formats/index.js';
import { InvalidInputError, type JsonObject } from '../../model/core/index.js';
import type { OptionsInput } from '../../model/input/index.js';
import { emptyReport, type RunReport } from '../../model/run/index.js';
import { failure } from '../failure.js';
import type { InputFlags, RunFlags } from '../flags.js';
import { type CommandResult, UsageError } from '../outcome.js';
import { onNotice } from '../terminal.js';

export interface UserInput {
  source: Source;
  options: OptionsInput;
}

export function filesOf({ file = [], kustomize, parameters = [] }: InputFlags, alsoRead: string[] = []): string[] {
  if (file.length === 0 && !kustomize) {
    throw new UsageError('Name the input with -f PATH: a file, a folder, or - for standard input.');
  }
  if ([...file, ...parameters, ...alsoRead].filter((path) => path === '-').length > 1) {
    throw new UsageError('Standard input can be read only once, and - is given more than once.');
  }
  return file;
}

export async function readUserInput(
  files: string[],
  flags: InputFlags & RunFlags,
  defaultName?: string,
): Promise<UserInput> {
  const { readInstallation } = await import('../../formats/index.js');
  const options = await readOptions(flags);
  const parameters = parametersIn(options);
  const { name, kustomize, environment, only } = flags;
  const source = await readInstallation(files, {
    name,
    defaultName,
    parameters,
    kustomize,
    environment,
    only,
    onNotice,
  });
  return { source, options };
}

export const parametersIn = ({ parameters, set }: OptionsInput): JsonObject =>
  ({ ...parameters, ...set }) as JsonObject;

/** Returns the workflow's options. They are validated here too, so that an error can name the flag. */
export async function readOptions(flags: InputFlags & RunFlags): Promise<OptionsInput> {
  const { optionsSchema } = await import('./options-schema.js');
  const { parameters, wait, label, yes: _yes, detach: _detach, ...rest } = flags;
  const given = Object.entries(rest).filter(([name]) => name in optionsSchema.shape && name !== 'destroy');
  const options: OptionsInput = {
    ...Object.fromEntries(given),
    ...(label && { labels: label }),
    ...(wait === false && { noWait: true }),
    ...(parameters && { parameters: await mergedParameters(parameters) }),
  };
  const issues = optionsSchema.safeParse(options).error?.issues ?? [];
  if (issues.length === 0) return options;
  throw new InvalidInputError(issues.map(({ path, message }) => ({ message: `${flagOf(path[0])}: ${message}` })));
}

const flagOf = (option: unknown): string =>
  `--${String(option === 'labels' ? 'label' : option)
    .replace(/[A-Z]/g, '-$&')
    .toLowerCase()}`;

async function mergedParameters(files: string[]): Promise<JsonObject> {
  const { readParameters } = await import('../../formats/index.js');
  const sets = await Promise.all(files.map((file) => readParameters(file, onNotice)));
  return Object.fromEntries(sets.flatMap((values) => Object.entries(values)));
}

/** Input that is refused before there is a run has the same JSON as input that a run refuses. */
export const refusedAsRun =
  (name: string | undefined, mode: RunReport['mode']) =>
  (error: unknown): CommandResult =>
    failure(error, error instanceof InvalidInputError ? { ...emptyReport(name ?? '', '', mode), state: 'failed' } : {});
