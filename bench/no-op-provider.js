import { appendFileSync } from 'node:fs';
import { z } from 'zod';

// It does nothing but keep the benchmark's own record of the deletions.
export default {
  type: 'nothing',
  quick: true,
  schema: z.strictObject({}),
  async apply() {},
  async delete({ name }) {
    appendFileSync('journal', `${name}\n`);
    return 'gone';
  },
};
