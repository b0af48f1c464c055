import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

// The SDK interrupts workflow code that seems to have run for five seconds, and Node does not always survive that.
const FROZEN_IN_WORKFLOW = /async hook stack has become corrupted/;
const STARTED_WITHOUT_STORE = /PostgreSQL \S+ cannot be opened/;

/** A worker in a process of its own, which a test can kill or freeze. It has the `quick` provider of the journal. */
export function startWorkerProcess(options, kubeconfig = join(options.home, 'no-kubeconfig')) {
  const child = fork(join(import.meta.dirname, 'chaos/worker.js'), [JSON.stringify(options)], {
    execArgv: [],
    env: { ...process.env, KUBECONFIG: kubeconfig },
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  let errors = '';
  child.stderr.setEncoding('utf8').on('data', (text) => {
    errors = (errors + text).slice(-4000);
  });
  const exited = once(child, 'exit');
  const crashed = exited.then(([status]) => Promise.reject(new Error(`The worker ended (${status}): ${errors}`)));
  const ready = Promise.race([once(child, 'message'), crashed]);
  ready.catch(() => {});
  return {
    ready,
    exited,
    freeze: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
    /** Answers whether it was still alive. Throws where it had ended by itself, other than by a freeze or without its store. */
    async kill() {
      child.kill('SIGKILL');
      const [, signal] = await exited;
      if (signal !== 'SIGKILL' && !FROZEN_IN_WORKFLOW.test(errors) && !STARTED_WITHOUT_STORE.test(errors))
        await crashed;
      return signal === 'SIGKILL';
    },
  };
}
