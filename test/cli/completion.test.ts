import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { candidates } from '../../src/cli/completion.js';
import { createProgram } from '../../src/cli/program.js';

test.each([
  ['res', ['resume']],
  ['store reb', ['rebuild']],
  ['status sh', ['shop', 'shed']],
  ['--json resume --reason status s', ['shop', 'shed']],
  ['resume shop s', []],
  ['status --fo', ['--follow']],
  ['graph shop --format d', ['dot']],
  ['apply -f ', []],
  ['completion ', ['bash', 'zsh', 'fish']],
])('"%s" may become %j', async (line, expected) => {
  const program = createProgram(() => {});
  expect(await candidates(program, line.split(' '), async () => ['shop', 'shed', 'mail'])).toEqual(expected);
});

test('bash gets its candidates from the command', () => {
  const script = `coppice() { node dist/cli/main.js "$@"; }; source <(coppice completion bash)
    COMP_WORDS=(coppice status --fo ignored); COMP_CWORD=2; _coppice; echo "\${COMPREPLY[@]}"`;
  expect(execFileSync('bash', ['-c', script], { encoding: 'utf8' })).toBe('--follow\n');
});
