import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.js';

const page = readFileSync(new URL('../../docs/command-line.md', import.meta.url), 'utf8');
const rows = page.split('\n').map((line) => line.split(/ +\| +/));
const inCode = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, code]) => code);

// A group such as `store` stands for the commands in it.
const leavesOf = (command, path = []) =>
  command.commands.flatMap((child) => {
    const words = [...path, child.name()];
    return child.commands.length > 0 ? leavesOf(child, words) : [{ name: words.join(' '), command: child }];
  });
const commands = leavesOf(createProgram(() => {}));

test('the page lists exactly the commands that exist', () => {
  const listed = rows.flatMap(([first]) => first.match(/^\| `coppice ([a-z]+(?: [a-z][a-z-]*)*)/)?.[1] ?? []);
  expect(listed.sort()).toEqual(commands.map(({ name }) => name).sort());
});

test('the page lists exactly the flags that each command has', () => {
  const listed = rows
    .filter(([first]) => first.startsWith('| `-'))
    .flatMap(([flags, owners]) =>
      inCode(owners).flatMap((owner) => inCode(flags).map((flag) => `${owner} ${flag.split(' ')[0]}`)),
    );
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
