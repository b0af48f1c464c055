import { appendFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { linesOf } from '../processes.js';

const STEP = join(import.meta.dirname, 'step.sh');

/**
 * One file to which steps in any process, and the test, append what they do. Appends are atomic, so its order is the
 * order of events, with no clock involved. `home` is the folder of the workers.
 */
export function createJournal(home) {
  const file = join(home, 'journal');
  const fateFile = (verb, thing) => join(home, 'fates', `${verb}-${thing}`);
  mkdirSync(join(home, 'fates'), { recursive: true });
  return {
    read: () => linesOf(file).map((line) => JSON.parse(line)),
    write: (entry) => appendFileSync(file, `${JSON.stringify(entry)}\n`),
    /** `fail`, `hang`, `slow` or `pending`, for every attempt until it is mended, or followed by ` once`. */
    setFate: (verb, thing, fate) => writeFileSync(fateFile(verb, thing), `${fate}\n`),
    takeFate(verb, thing) {
      const [fate, once] = linesOf(fateFile(verb, thing))[0]?.split(' ') ?? [];
      if (once) rmSync(fateFile(verb, thing), { force: true });
      return fate;
    },
    mend(thing) {
      for (const verb of ['apply', 'delete']) rmSync(fateFile(verb, thing), { force: true });
    },
    /** An item named after its thing, whose steps tell the journal what the thing needs. */
    item(type, thing, { version = '1', needs = [] } = {}) {
      const spec = { thing, version, needs: needs.join(',') };
      const run = (verb) => ['sh', STEP, verb, ...Object.values(spec)];
      const command = { apply: run('apply'), delete: run('delete'), cwd: home };
      return { name: thing, dependsOn: needs, [type]: type === 'command' ? command : spec };
    },
  };
}
