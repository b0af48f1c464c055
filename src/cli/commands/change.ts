import { type Command, Option } from 'commander';
import { addCheckFlags, addInputFlags, addRunFlags, contextFlag, examples, formatFlag } from '../flags.js';
import { action } from '../outcome.js';

const PURGE = "also delete what would be left, such as StatefulSets' claims and the CRDs of crds/";

export function addChangeCommands(program: Command): void {
  program.commandsGroup('Change an installation:');

  const plan = program.command('plan').description('show what apply or destroy would do, and change nothing');
  addCheckFlags(addInputFlags(plan))
    .optionsGroup('Options:')
    .addOption(
      new Option('--destroy [NAME]', 'plan a destroy').conflicts(['from', 'set', 'parameters', 'diff', 'only']),
    )
    .option('--purge', `with --destroy: ${PURGE}`)
    .addOption(new Option('--from <PATH...>', 'compare with this old input, and use no server').conflicts('diff'))
    .addOption(formatFlag('markdown', 'mermaid', 'dot'))
    .option('--detailed-exitcode', 'exit with 4 where there are changes')
    .addHelpText(
      'after',
      examples('plan -f shop.yaml --set search=false', 'plan --from old.yaml -f new.yaml', 'plan --destroy shop'),
    )
    .action(action(async (flags) => (await import('../runs/plan.js')).showPlan(flags)));

  const apply = program.command('apply').description('apply what the input declares, then delete its orphans in order');
  addRunFlags(addInputFlags(apply))
    .addHelpText(
      'after',
      examples('apply -f shop.yaml', 'apply -f shop.yaml --only web', 'apply --name shop -f manifests/ --yes'),
    )
    .action(action(async (flags) => (await import('../runs/change.js')).apply(flags)));

  const destroy = program
    .command('destroy <NAME>')
    .description('delete every item of an installation in order, and its data at once');
  addRunFlags(destroy)
    .addOption(contextFlag())
    .option('--purge', PURGE)
    .option('--ignore-missing', 'succeed if there is no such installation')
    .addHelpText('after', examples('destroy shop', 'destroy preview-42 --yes --ignore-missing'))
    .action(action(async (name, flags) => (await import('../runs/change.js')).destroy(name, flags)));

  program
    .command('expire [NAME]')
    .description('delete the retired data that is due, in one installation or in all')
    .option('--now', 'end the grace period, and delete all that is retired')
    .option('-y, --yes', 'do not ask; required without a terminal')
    .addHelpText('after', examples('expire --yes', 'expire shop --now'))
    .action(action(async (name, flags) => (await import('../runs/expire.js')).expire(name, flags)));
}
