import { z } from 'zod';
import { defineProvider, PermanentError } from '../../src/worker/index.js';

/**
 * Things in memory, behind two providers: `thing` is quick and `slow` is not. A thing is known by its installation and
 * name, or by `id`. Tests steer a step with `on`, and read what happened in `journal`.
 */
export function createWorld() {
  const things = new Map();
  const journal = [];
  const behaviours = new Map();
  const schema = z.strictObject({ id: z.string(), value: z.json().optional(), output: z.json().optional() });

  async function act(verb, step, effect) {
    const { id } = step.spec;
    journal.push(`${verb} ${id}`);
    const answer = await behaviours.get(`${verb} ${id}`)?.(step);
    return answer ?? effect(id);
  }
  const provider = (type, quick) =>
    defineProvider({
      type,
      quick,
      schema,
      apply: (step) =>
        act('apply', step, (id) => {
          things.set(id, step.spec.value ?? null);
          return { output: step.spec.output };
        }),
      delete: (step) =>
        act('delete', step, (id) => {
          things.delete(id);
          journal.push(`gone ${id}`);
          return 'gone';
        }),
    });

  return {
    providers: [provider('thing', true), provider('slow', false)],
    /** One installation's part of the world. */
    of(name) {
      const mine = (text) => text.includes(`${name}.`);
      const short = (text) => text.replace(`${name}.`, '');
      const item = (label, { type = 'thing', value, output, ...fields } = {}) => ({
        name: label,
        ...fields,
        [type]: { id: `${name}.${label}`, value, output },
      });
      return {
        name,
        item,
        /** `graph('a>b,c b c')`: a depends on b and c. `fields` adds to items by name. */
        graph: (text, fields = {}) => ({
          name,
          items: text
            .split(' ')
            .filter(Boolean)
            .map((entry) => {
              const [label, needs] = entry.split('>');
              return item(label, { dependsOn: needs?.split(','), ...fields['*'], ...fields[label] });
            }),
        }),
        present: () => [...things.keys()].filter(mine).map(short).sort(),
        valueOf: (label) => things.get(`${name}.${label}`),
        /** What has happened since the last call. */
        takeJournal() {
          const taken = journal.filter(mine);
          journal.splice(0, journal.length, ...journal.filter((line) => !mine(line)));
          return taken.map(short);
        },
        calls: (verb, label) => journal.filter((line) => line === `${verb} ${name}.${label}`).length,
        /** What the behaviour answers replaces the step; if it answers nothing, the step goes on. */
        on: (verb, label, behaviour) => behaviours.set(`${verb} ${name}.${label}`, behaviour),
        refuse(verb, label, message = 'denied') {
          this.on(verb, label, () => Promise.reject(new PermanentError(message)));
        },
        mend: (verb, label) => behaviours.delete(`${verb} ${name}.${label}`),
        /** Makes the step wait until the returned function is called. */
        pause(verb, label) {
          let release;
          const released = new Promise((resolve) => {
            release = resolve;
          });
          this.on(verb, label, () => released);
          return () => release();
        },
      };
    },
  };
}
