import { createRequire } from 'node:module';
import { Command } from 'commander';
import { addChangeCommands } from './commands/change.js';
import { addCompletionCommand } from './commands/completion.js';
import { addInventoryCommands } from './commands/inventory.js';
import { addLookCommands } from './commands/look.js';
import { addOperateCommands } from './commands/operate.js';
import { addServeCommands } from './commands/serve.js';
import { addSignalCommands } from './commands/signal.js';
import { examples } from './flags.js';

/** These files are loaded for every `--help`, so each imports what its commands need only when one of them runs. */
const COMMANDS: ((program: Command) => void)[] = [
  addChangeCommands,
  addLookCommands,
  addSignalCommands,
  addInventoryCommands,
  addServeCommands,
  addOperateCommands,
  addCompletionCommand,
];

const EXIT_STATUSES = `
Exit status:
  0  Succeeded
  1  Failed, incomplete, rolled back by itself, or superseded
  2  Invalid input or usage, or refused by a check; nothing changed
  3  The run has done all it can and waits for a person
  4  There is drift or, with plan --detailed-exitcode, there are changes`;

/** The program never prints or exits by itself: it passes its text to `say` and throws a `CommanderError`. */
export function createProgram(say: (text: string) => void): Command {
  const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };
  const program = new Command('coppice')
    .description('Bring an installation to what its file declares, and delete what it drops in dependency order.')
    .version(version, '-V, --version', 'print the version')
    .option('--json', 'print one JSON object on standard output')
    .helpOption('-h, --help', 'print this help')
    .helpCommand(false)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeOut: say, writeErr: say })
    .exitOverride()
    .addHelpText('after', examples('plan -f shop.yaml', 'apply -f shop.yaml', 'apply --help'))
    .addHelpText('after', EXIT_STATUSES);
  for (const add of COMMANDS) add(program);
  program.commandsGroup('Help:').helpCommand('help [COMMAND]', 'print the help of a command');
  for (const command of [program, ...program.commands]) {
    command.showHelpAfterError(`See: coppice ${command === program ? '' : `${command.name()} `}--help`);
  }
  return program;
}
