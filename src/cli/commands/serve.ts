import { type Command, Option } from 'commander';
import { examples, repeated, wholeNumber } from '../flags.js';
import { action } from '../outcome.js';

const REQUIRE_SEALED = 'refuse plain JSON: run only what a client has sealed with the encryption key';

export function addServeCommands(program: Command): void {
  program.commandsGroup('Serve:');

  program
    .command('dev')
    .description('run the embedded stack in the foreground')
    .option('--port <N>', "Temporal's port; by default a free one", wholeNumber(1, 65_535))
    .option('--allow-plain', 'take plain JSON; every user of this machine can then run commands as you')
    .addOption(new Option('--require-sealed', `${REQUIRE_SEALED} (the default)`).conflicts('allowPlain'))
    .addHelpText('after', examples('dev --port 7233'))
    .action(action(async (flags) => (await import('../operate/serve.js')).dev(flags)));

  program
    .command('worker')
    .description('run a worker against an existing Temporal')
    .option('--allow-commands', 'run command items; whoever can start a workflow can then run programs here')
    .option('--require-sealed', REQUIRE_SEALED)
    .option('--provider <MODULE>', 'load item types from the default export of this module (repeatable)', repeated)
    .addHelpText('after', examples('worker --allow-commands --provider ./tenant-provider.js'))
    .action(action(async (flags) => (await import('../operate/serve.js')).worker(flags)));
}
