// The process that starts a worker's programs. It stands apart so that it can end them when the worker is killed or
// frozen, and because a small process starts programs much faster than a large one.
import { joinLifeSign } from './life-sign.js';
import type { Order, Report } from './messages.js';
import { SupervisedProgram } from './supervised-program.js';

const running = new Map<number, SupervisedProgram>();

// Sending fails only when the worker is gone, which `disconnect` deals with.
const report = (message: Report): void => void process.send?.(message, () => {});

process.on('message', async ({ id, limits, start, lifeSign }: Order) => {
  if (!start) return running.get(id)?.limit(limits);
  if (lifeSign && !joinLifeSign(lifeSign)) return;
  const program = new SupervisedProgram(limits);
  running.set(id, program);
  const outcome = await program.run(start, (pid) => report({ id, pid }));
  running.delete(id);
  report({ id, outcome });
});

process.on('disconnect', () => {
  for (const program of running.values()) program.stop();
});
