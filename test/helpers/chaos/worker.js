// A worker with one more item type, `quick`, which does in this process what step.sh does in a child.
import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { createWorker, defineProvider } from '../../../dist/worker/index.js';

const options = JSON.parse(process.argv[2]);
const TICKS = { slow: 15, hang: Number.POSITIVE_INFINITY };

function takeFate(verb, thing) {
  const file = join(options.home, 'fates', `${verb}-${thing}`);
  try {
    const [fate, once] = readFileSync(file, 'utf8').trim().split(' ');
    if (once) rmSync(file);
    return fate;
  } catch {
    return undefined;
  }
}

async function act(verb, { spec, signal, onLock }) {
  const attempt = randomUUID();
  const write = (event) =>
    appendFileSync(join(options.home, 'journal'), `${JSON.stringify({ event, verb, attempt, ...spec })}\n`);
  let lockedUntil;
  onLock((until) => {
    lockedUntil = until;
  });
  write(Date.now() < lockedUntil ? 'begin' : 'unlocked');
  const fate = takeFate(verb, spec.thing);
  for (let tick = 0; tick < (TICKS[fate] ?? 1); tick++) {
    await sleep(100, undefined, { signal });
    // Nobody can stop a call that a freeze has interrupted, so a careful provider looks at the clock before it acts.
    if (Date.now() >= lockedUntil) throw new Error('the lock has lapsed');
    write('tick');
  }
  if (fate === 'fail') throw new Error(`${spec.thing} is in use`);
  if (fate === 'pending') return { pending: 'a finalizer' };
  write('done');
  return verb === 'delete' ? 'gone' : undefined;
}

const quick = defineProvider({
  type: 'quick',
  quick: true,
  schema: z.strictObject({ thing: z.string(), version: z.string(), needs: z.string() }),
  apply: (step) => act('apply', step),
  delete: (step) => act('delete', step),
});

process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
const worker = await createWorker({ databaseUrl: '', allowCommands: true, providers: [quick], ...options });
process.send('ready');
await worker.run();
