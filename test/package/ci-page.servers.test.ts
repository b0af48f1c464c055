import { execa } from 'execa';
import { expect, it } from 'vitest';
import { createProgram } from '../../src/cli/program.js';
import { findProgram } from '../../src/support/index.js';
import { parseDocuments } from '../../src/support/yaml/index.js';
import { examplesIn } from '../helpers/doc-examples.js';

const [github, gitlab] = examplesIn('embedded-stack.md', 'yaml');

it('has a GitHub workflow that actionlint accepts', async () => {
  const program = await findProgram('actionlint', { name: 'actionlint', version: '1.7.12' });
  const lint = async (input) => (await execa(program, ['-'], { input, reject: false })).stdout;
  expect(await lint(github)).toBe('');
  expect(await lint(github.replace('github.event_name', 'github.event_nam'))).toContain('event_nam');
});

it.for([
  ['GitHub', github],
  ['GitLab', gitlab],
])('has a %s example whose commands parse', async ([, example]) => {
  expect(parseDocuments(example)).toHaveLength(1);
  const reached = new Set();
  for (const [, words] of example.matchAll(/ coppice (\w[^>\n]*)/g)) {
    const program = createProgram(() => {});
    for (const command of program.commands) command.action(() => void reached.add(command.name()));
    await program.parseAsync(words.match(/\S+/g), { from: 'user' });
  }
  expect([...reached].sort()).toEqual(['apply', 'destroy', 'plan']);
});
