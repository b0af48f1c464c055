import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import fc from 'fast-check';
import { findProgram } from '../src/support/programs.js';
import { assertGoneInOrder, layers, median, ROUNDS, range, seconds, sideBySide, withStack } from './measure.js';

const deleteScript = ({ name, duration }) => `${duration ? `sleep ${duration}; ` : ''}echo ${name} >> journal`;

/** Times `work`, and checks the journal that the delete commands wrote meanwhile. */
async function journalled(cli, items, work) {
  rmSync(join(cli.folder, 'journal'), { force: true });
  const time = await work();
  assertGoneInOrder(items, cli.read('journal').trim().split('\n'));
  return time;
}

async function prune(cli, items, ...flags) {
  const declared = items.map((item) => ({
    name: item.name,
    dependsOn: item.needs,
    command: { apply: ['true'], delete: ['sh', '-c', deleteScript(item)] },
  }));
  await cli.apply(cli.write('all.json', { name: 'bench', items: declared }));
  return journalled(cli, items, () => cli.apply(cli.write('none.json', { name: 'bench', items: [] }), ...flags));
}

async function tofuDestroy(cli, items) {
  const program = await findProgram('tofu', { name: 'opentofu', version: '1.11.5' });
  const tofu = (...args) => execa(program, [...args, '-auto-approve', '-parallelism=32'], { cwd: cli.folder });
  const resourceOf = (item) => ({
    depends_on: item.needs.map((need) => `terraform_data.${need}`),
    provisioner: [{ 'local-exec': { when: 'destroy', command: deleteScript(item) } }],
  });
  cli.write('main.tf.json', {
    resource: { terraform_data: Object.fromEntries(items.map((item) => [item.name, resourceOf(item)])) },
  });
  await tofu('apply');
  return journalled(cli, items, () => seconds(() => tofu('destroy')));
}

export const commands = () =>
  withStack({}, async (cli) => {
    const items = layers(10, 100);
    const [ours, theirs] = await sideBySide([() => prune(cli, items), () => tofuDestroy(cli, items)]);
    return [{ work: 'Delete 1000 command items in 10 waves', ours, against: 'tofu destroy', theirs, target: 1 }];
  });

/** Six chains of four deletions, each of half a second to six seconds. */
export const eager = () =>
  withStack({}, async (cli) => {
    const halves = fc.sample(fc.noBias(fc.integer({ min: 1, max: 12 })), { seed: 7, numRuns: 24 });
    const items = layers(4, 6).map((item, index) => ({ ...item, duration: halves[index] / 2 }));
    const pathFrom = ({ duration, needs }) =>
      duration + Math.max(0, ...items.filter(({ name }) => needs.includes(name)).map(pathFrom));
    const times = [];
    for (const _ of range(ROUNDS)) times.push(await prune(cli, items, '--schedule', 'eager'));
    const theirs = Math.max(...items.map(pathFrom));
    return [
      {
        work: 'Delete 24 uneven items, eagerly',
        ours: median(times),
        against: 'the critical path',
        theirs,
        target: 1.1,
      },
    ];
  });
