import assert from 'node:assert/strict';
import { execa } from 'execa';
import { coldCommandLine, ROUNDS, seconds, sideBySide } from './measure.js';

const bareNode = () => seconds(() => execa(process.execPath, ['-e', '0']));

const itemOf = (name, dependsOn = []) => ({
  name,
  dependsOn,
  command: { apply: ['true'], delete: ['sh', '-c', `echo ${name} >> journal`] },
});

/** a -> b -> c to {b}, in a home whose stack has exited. */
async function coldUpdate(cli) {
  await cli.apply(
    cli.write('old.json', { name: 'bench', items: [itemOf('a', ['b']), itemOf('b', ['c']), itemOf('c')] }),
  );
  cli.write('journal', '');
  const time = await cli.apply(cli.write('new.json', { name: 'bench', items: [itemOf('b')] }));
  assert.equal(cli.read('journal'), 'a\nc\n');
  return time;
}

export async function startUp() {
  const cli = coldCommandLine({});
  try {
    const help = () => seconds(async () => assert.equal((await cli.run(['--help'])).exitCode, 0));
    const [helping, node] = await sideBySide([help, bareNode], 4 * ROUNDS + 1);
    const [cold] = await sideBySide([() => coldUpdate(cli)]);
    return [
      { work: 'coppice --help', ours: helping, against: 'node -e 0', theirs: node, target: 3 },
      { work: 'A small update from cold', ours: cold, against: 'node -e 0', theirs: node, target: 50 },
    ];
  } finally {
    await cli.close();
  }
}
