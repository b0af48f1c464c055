import { type Command, InvalidArgumentError, Option } from 'commander';
import { UsageError } from './outcome.js';

/** The end of a command's help. */
export const examples = (...lines: string[]): string =>
  ['', lines.length > 1 ? 'Examples:' : 'Example:', ...lines.map((line) => `  coppice ${line}`)].join('\n');

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  const range = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number ${range}.`);
  };
}

/** For a flag that may be given several times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function assignment(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Expected NAME=VALUE, such as search=false.');
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1) };
}

export interface TargetFlags {
  namespace?: string;
  context?: string;
}

export function addTargetFlags(command: Command): Command {
  return command
    .option('-n, --namespace <NAMESPACE>', 'the Kubernetes namespace of objects that name none')
    .addOption(contextFlag());
}

export interface InputFlags extends TargetFlags {
  createNamespace?: boolean;
  file?: string[];
  kustomize?: string[];
  environment?: string;
  name?: string;
  only?: string[];
  set?: Record<string, string>;
  parameters?: string[];
  diff?: boolean;
  replace?: string[];
}

function refuseBarePaths({ args: [first] }: Command): void {
  if (first !== undefined)
    throw new UsageError(`Unexpected argument "${first}". Files go after -f, and a name after --name.`);
}

export function addInputFlags(command: Command): Command {
  command
    .allowExcessArguments()
    .hook('preAction', refuseBarePaths)
    .optionsGroup('Input:')
    .option('-f, --file <PATH...>', 'files, folders (read recursively), or - for standard input')
    .option('-k, --kustomize <PATH>', 'build this kustomization, a folder or a git URL (repeatable)', repeated)
    .option('--environment <NAME>', 'the environment of a helmfile')
    .option('--name <NAME>', "the installation's name; plain manifests need it")
    .option(
      '--only <ITEM>',
      'take this item from the input, and all others from the last revision (repeatable)',
      repeated,
    )
    .option('--create-namespace', 'create missing Namespaces; they go again once they are empty')
    .option('--set <K=V>', 'set a parameter (repeatable)', assignment)
    .option('--parameters <FILE>', 'read parameters from a YAML or JSON file (repeatable; the last wins)', repeated);
  return addTargetFlags(command).option('--diff', 'show what each update changes').addOption(replaceFlag());
}

export interface CheckFlags {
  grace?: string;
  allowMassDeletion?: boolean;
  maxDeletions?: number;
  adopt?: boolean;
  allowRetarget?: boolean;
}

export function addCheckFlags(command: Command): Command {
  return command
    .optionsGroup('Checks:')
    .option('--allow-mass-deletion', 'need no approval to delete more than half of the inventory, or all of it')
    .option('--max-deletions <N>', 'need approval to delete or replace more than N items', wholeNumber(0))
    .addOption(graceFlag())
    .option('--adopt', 'take over things that exist already')
    .option('--allow-retarget', 'go on although the default context leads to another cluster than last time');
}

export interface RunFlags extends CheckFlags {
  expectPlan?: string;
  yes?: boolean;
  onFailure?: 'pause' | 'rollback';
  schedule?: 'waves' | 'eager';
  concurrency?: number;
  attempts?: number;
  timeout?: string;
  /** False under `--no-wait`. */
  wait?: boolean;
  detach?: boolean;
  requestId?: string;
  label?: Record<string, string>;
}

export function addRunFlags(command: Command): Command {
  return addCheckFlags(command)
    .option('--expect-plan <ID>', 'refuse unless the plan has this id')
    .option('-y, --yes', 'do not ask; required without a terminal')
    .optionsGroup('Run:')
    .addOption(
      new Option('--on-failure <ACTION>', 'what follows a failure; pause by default').choices(['pause', 'rollback']),
    )
    .addOption(
      new Option(
        '--schedule <SCHEDULE>',
        'delete wave by wave (the default), or each item as soon as it may go',
      ).choices(['waves', 'eager']),
    )
    .option('--concurrency <N>', 'how many steps run at once (default: 32, or 64 for objects)', wholeNumber(1))
    .option('--attempts <N>', 'attempts on one item (default: 5)', wholeNumber(1))
    .option('--timeout <DURATION>', 'the limit of one attempt on one item, such as 30s (default: 5m)')
    .option('--no-wait', 'do not wait for readiness; deletions are always confirmed')
    .addOption(labelFlag('label the installation; an empty value removes the label'))
    .addOption(reasonFlag())
    .option('--detach', 'start the run and do not follow it')
    .option('--request-id <ID>', 'starting twice with one id gives one run');
}

export const formatFlag = (...formats: string[]): Option =>
  new Option('--format <FORMAT>', 'how to print it').choices(['text', ...formats]).default('text');

export const graceFlag = (): Option =>
  new Option('--grace <DURATION>', 'how long data stays before it is deleted, such as 30d; 0 deletes at once');

export const replaceFlag = (): Option =>
  new Option(
    '--replace <OBJECT>',
    'if an immutable field changes, delete it with its data and create it again (repeatable)',
  ).argParser(repeated);

export const contextFlag = (): Option =>
  new Option('--context <CONTEXT>', 'the kubeconfig context of items that name none');

export const labelFlag = (purpose: string): Option =>
  new Option('--label <KEY=VALUE>', `${purpose} (repeatable)`).argParser(assignment);

export const reasonFlag = (): Option => new Option('--reason <TEXT>', 'why, for the history');
