import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.js';

const page = readFileSync(new URL('../../docs/command-line.md', import.meta.url), 'utf8');
const section = (title) => page.split(`\n## ${title}\n`)[1].split('\n## ')[0];
const inCode = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, code]) => code);

// A group such as `store` stands for the commands in it.
const leavesOf = (command, path = []) =>
  command.commands.flatMap((child) => {
    const words = [...path, child.name()];
    return child.commands.length > 0 ? leavesOf(child, words) : [{ name: words.join(' '), command: child }];
  });
const commands = leavesOf(createProgram(() => {}));

test('the page lists exactly the commands that exist', () => {
  const listed = [...section('Commands').matchAll(/^- `coppice ([a-z]+(?: [a-z][a-z-]*)*)/gm)].map(([, name]) => name);
  expect(listed.sort()).toEqual(commands.map(({ name }) => name).sort());
});

test('the page lists exactly the flags that each command has', () => {
  // A flag belongs to the commands that its list is "Of", unless a command stands before it.
  const listed = section('Flags')
    .split('\nOf ')
    .flatMap((list) => {
      const [owners, ...entries] = list.split('\n- ');
      return entries
        .flatMap((entry) => inCode(entry.split('`:')[0].concat('`')))
        .flatMap((code) => {
          const [, owner, flag] = code.match(/^(?:([a-z][a-z ]*) )?(-\S+)/);
          return (owner ? [owner] : inCode(owners)).map((name) => `${name} ${flag}`);
        });
    });
  const existing = commands.flatMap(({ name, command }) =>
    command.options.flatMap(({ short, long }) => [short, long].filter(Boolean).map((flag) => `${name} ${flag}`)),
  );
  expect(listed.sort()).toEqual(existing.sort());
});

test.each(commands.map(({ name }) => name))('the help of %s has examples, and they parse', async (name) => {
  let help = '';
  const program = createProgram((text) => {
    help += text;
  });
  await expect(program.parseAsync([...name.split(' '), '--help'], { from: 'user' })).rejects.toMatchObject({
    exitCode: 0,
  });
  const examples = [...help.matchAll(/^ {2}coppice ([^|\n]*)/gm)].map(([, words]) => words.match(/"[^"]*"|\S+/g));
  expect(examples.length).toBeGreaterThan(0);

  for (const words of examples) {
    const parser = createProgram(() => {});
    const reached = [];
    for (const leaf of leavesOf(parser)) leaf.command.action(() => void reached.push(leaf.name));
    await parser.parseAsync(words, { from: 'user' });
    expect(reached).toEqual([name]);
  }
});
