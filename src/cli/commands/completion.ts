import { Argument, type Command } from 'commander';
import { candidates, SCRIPTS } from '../completion.js';
import { openClient } from '../connection.js';
import { examples } from '../flags.js';
import { action } from '../outcome.js';

const installations = async (): Promise<string[]> =>
  (await (await openClient('look')).list()).map(({ installation }) => installation);

export function addCompletionCommand(program: Command): void {
  program
    .commandsGroup('Help:')
    .command('completion')
    .description("print a shell's completion script")
    .addArgument(new Argument('<SHELL>').choices(Object.keys(SCRIPTS)))
    .argument('[WORD...]', 'for the script: print what the last word may become')
    .addHelpText('after', examples('completion fish | source'))
    .action(
      action(async (shell: keyof typeof SCRIPTS, words: string[]) => {
        const lines = words.length > 0 ? await candidates(program, words, installations) : SCRIPTS[shell].split('\n');
        return { json: { lines }, lines };
      }),
    );
}
