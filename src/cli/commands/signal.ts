import type { Command } from 'commander';
import { addCheckFlags, examples, reasonFlag, replaceFlag, wholeNumber } from '../flags.js';
import { action } from '../outcome.js';

const load = (): Promise<typeof import('../runs/signal.js')> => import('../runs/signal.js');

export function addSignalCommands(program: Command): void {
  program.commandsGroup('Help a run that waits or has failed:');
  const add = (usage: string, description: string): Command =>
    program.command(usage).description(description).addOption(reasonFlag());
  const addSignal = (usage: string, description: string): Command =>
    add(usage, description).option('--detach', 'do not follow the run afterwards');

  addSignal('resume <NAME> [ITEM...]', 'try stuck items again, or finish the newest revision')
    .option('--spec <FILE>', "for one item: YAML or JSON with fields that replace those of the item's recorded spec")
    .option('--remove-finalizer <FINALIZER>', 'remove this finalizer from the objects of the named items')
    .option('--no-hooks', 'for one release: uninstall it without its hooks')
    .addHelpText(
      'after',
      examples('resume shop', 'resume shop database --spec fixed.yaml --reason "the script has moved"'),
    )
    .action(action(async (name, items, flags) => (await load()).resume(name, items, flags)));

  addSignal('skip <NAME> <ITEM...>', 'abandon stuck items, leaving them in place, and go on')
    .addHelpText('after', examples('skip shop database --reason "dropped by hand"'))
    .action(action(async (name, items, flags) => (await load()).sendSignal('skip', name, { items }, flags)));

  addSignal('approve <NAME>', 'let a run that awaits approval go on')
    .option('--plan <ID>', 'approve only the plan with this id')
    .addHelpText('after', examples('approve shop --plan 3f9c2a71d0b84e65'))
    .action(action(async (name, flags) => (await load()).sendSignal('approve', name, { planId: flags.plan }, flags)));

  const rollback = addSignal(
    'rollback <NAME>',
    'go back to the last revision that became ready, with the data that is retired',
  )
    .option('--to <N>', 'go back to this revision', wholeNumber(1))
    .option('-y, --yes', 'do not ask; required to start a new run without a terminal');
  addCheckFlags(rollback)
    .addOption(replaceFlag())
    .addHelpText('after', examples('rollback shop', 'rollback shop --to 3 --yes'))
    .action(action(async (name, flags) => (await import('../runs/rollback.js')).rollback(name, flags)));

  add('cancel <NAME>', 'stop a run after its steps in flight, and undo nothing')
    .addHelpText('after', examples('cancel shop --reason "wrong branch"'))
    .action(action(async (name, flags) => (await load()).cancel(name, flags)));
}
