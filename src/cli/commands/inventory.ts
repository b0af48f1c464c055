import type { Command } from 'commander';
import { counted, type JsonObject } from '../../model/core/index.js';
import { openClient, openClientWhile } from '../connection.js';
import { addTargetFlags, examples, reasonFlag, type TargetFlags } from '../flags.js';
import { action, type CommandResult, UsageError } from '../outcome.js';
import { type Line, paragraphs, section } from '../render/text.js';

interface ImportFlags extends TargetFlags {
  helm?: string[];
  allReleases?: boolean;
  kapp?: string;
  cliUtils?: string;
  kustomize?: string;
  file?: string[];
  reason?: string;
}

export function addInventoryCommands(program: Command): void {
  program.commandsGroup('Edit the inventory:');

  program
    .command('forget <NAME> <ITEM...>')
    .description('stop tracking items, and leave the real things in place')
    .addOption(reasonFlag())
    .addHelpText('after', examples('forget shop database --reason "now run by the data team"'))
    .action(action(forget));

  const importing = program
    .command('import <NAME>')
    .description('take over what another tool manages, and re-create nothing')
    .option('--helm <[NAMESPACE/]RELEASE...>', 'releases that Helm installed')
    .option('--all-releases', 'all of them, or with -n those of one Namespace')
    .option('--kapp <APP>', 'a kapp app')
    .option('--cli-utils <INVENTORY>', 'the name or id of a cli-utils or kpt inventory')
    .option('--kustomize <CONFIGMAP>', 'a live ConfigMap with a kustomize inventory')
    .option('-f, --file <PATH...>', 'manifests with a kustomize inventory, or - for standard input');
  addTargetFlags(importing)
    .addOption(reasonFlag())
    .addHelpText(
      'after',
      examples('import platform --all-releases', 'import shop --kapp shop -n apps', 'import shop -f inventory.yaml'),
    )
    .action(action(importFrom));
}

async function listed(heading: string, items: string[]): Promise<Line[]> {
  const { nested } = await import('../render/lists.js');
  return section(
    heading,
    nested(items, items.length, (item) => item),
  );
}

async function forget(name: string, items: string[], { reason }: { reason?: string }): Promise<CommandResult> {
  const forgotten = await (await openClient()).forget(name, items, { reason });
  const heading = `${name} no longer tracks ${counted(forgotten.length, 'item')}. Nothing was deleted.`;
  return { json: { installation: name, forgotten }, lines: await listed(heading, forgotten) };
}

async function importFrom(name: string, flags: ImportFlags): Promise<CommandResult> {
  const { helm, allReleases, kapp, cliUtils, kustomize, file, namespace, context, reason } = flags;
  if ([helm, allReleases, kapp, cliUtils, kustomize, file].filter(Boolean).length !== 1) {
    throw new UsageError(
      'Say what to import with exactly one of --helm, --all-releases, --kapp, --cli-utils, --kustomize and -f.',
    );
  }
  const [coppice, source] = await openClientWhile(() => importSource(flags));
  const { items, notes } = await coppice.import(name, helm || allReleases ? 'helm' : 'kubernetes', source, {
    namespace,
    context,
    reason,
  });
  const { notesSection } = await import('../render/plan.js');
  const total = [`Imported ${counted(items.length, 'item')} into ${name}.`];
  return {
    json: { installation: name, imported: items, notes },
    lines: paragraphs(await listed('Import', items), notesSection(notes), total),
  };
}

async function importSource({
  helm,
  allReleases,
  kapp,
  cliUtils,
  kustomize,
  file = [],
}: ImportFlags): Promise<JsonObject> {
  if (helm) return { releases: helm };
  if (allReleases) return { all: true };
  if (kapp) return { from: 'kapp', app: kapp };
  if (cliUtils) return { from: 'cli-utils', inventory: cliUtils };
  if (kustomize) return { from: 'kustomize', configMap: kustomize };
  const { readDocuments } = await import('../../formats/index.js');
  return { from: 'kustomize', objects: await readDocuments(file) };
}
