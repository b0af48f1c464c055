import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startTemporalServer } from '../src/worker/embedded/temporal-server.js';
import { childrenOf, linesOf } from '../test/helpers/processes.js';
import { commandLine, ROUNDS, seconds, sideBySide } from './measure.js';

// The first attempt hangs, and the second ends at once.
const DELETE = 'echo attempt >> journal; [ "$(wc -l < journal)" -gt 1 ] || sleep 60';

/** Kills what `start` has started in the middle of a deletion. Times from its restart to the next attempt. */
async function killAndRestart(cli, start) {
  const attempts = async (count) => {
    while (linesOf(join(cli.folder, 'journal')).length < count) await sleep(20);
  };
  const { child } = await start();
  const items = [{ name: 'a', command: { apply: ['true'], delete: ['sh', '-c', DELETE] } }];
  await cli.apply(cli.write('one.json', { name: 'bench', items }));
  await cli.apply(cli.write('none.json', { name: 'bench', items: [] }), '--detach');
  await attempts(1);
  const servers = childrenOf(child.pid).filter(({ command }) => command.includes('start-dev'));
  for (const { pid } of [child, ...servers]) process.kill(pid, 'SIGKILL');
  await child;
  const time = await seconds(() => Promise.all([start(), attempts(2)]));
  assert.deepEqual((await cli.json(['status', 'bench', '--follow'])).json.deleted, ['a']);
  return time;
}

async function ofWorker() {
  const server = await startTemporalServer();
  const cli = commandLine({ TEMPORAL_ADDRESS: server.address });
  try {
    return await killAndRestart(cli, async () => cli.start(['worker', '--allow-commands']));
  } finally {
    await cli.close();
    await server.stop();
  }
}

async function ofStack() {
  const cli = commandLine({});
  return killAndRestart(cli, cli.dev).finally(cli.close);
}

export async function recovery() {
  const [worker, stack] = await sideBySide([ofWorker, ofStack], Math.min(3, ROUNDS));
  return [
    { work: 'Go on after SIGKILL of the worker', ours: worker, against: '5 s', theirs: 5, target: 1 },
    { work: 'Go on after SIGKILL of the embedded stack', ours: stack, against: '5 s', theirs: 5, target: 1 },
  ];
}
