import { CommanderError } from 'commander';
import { type CommandResult, EXIT, exitWith, whenInterrupted } from './outcome.js';
import { createProgram } from './program.js';
import { watchStreams } from './terminal.js';

// Commander's help and complaints become an outcome like any other.
let said = '';
const collect = (text: string): void => {
  said += text;
};

function fromCommander({ exitCode, code, message }: CommanderError): CommandResult {
  const text = said.trimEnd();
  const lines = text.split('\n');
  if (exitCode === 0) return { json: code === 'commander.version' ? { version: text } : { help: text }, lines };
  const error = code === 'commander.help' ? 'A command is required' : message.replace(/^error: /, '');
  return { json: { error, problems: [] }, lines, status: EXIT.refused, isError: true };
}

async function fail(error: unknown): Promise<never> {
  return exitWith(
    error instanceof CommanderError ? fromCommander(error) : (await import('./failure.js')).failure(error),
  );
}

watchStreams();
whenInterrupted(() => ({ json: {}, lines: ['Interrupted.'] }));
process.on('uncaughtException', fail);
createProgram(collect).parseAsync().catch(fail);
