import * as z from 'zod';
import { formatCount } from '../../model/core/index.js';
import { subjectOf } from '../../model/input/index.js';
import { defineProvider } from '../contract/index.js';

const schema = z.strictObject({
  /** Why only Landscaper can apply it, and what to pass instead. Left out, there is nothing to apply. */
  unsupported: z.string().optional(),
  /** It stands for no thing, and only keeps the input from being applied. */
  isRemark: z.boolean().optional(),
});

export type LandscaperSpec = z.infer<typeof schema>;

/**
 * Stands in for a part of Landscaper's files that no other provider takes. It has its place in the graph, so that
 * `plan --from` orders it, but a run against real servers is refused unless there is nothing to apply.
 */
export const landscaperProvider = defineProvider<LandscaperSpec>({
  type: 'landscaper',
  schema,
  quick: true,
  apply: async () => {},
  delete: async () => 'gone',
  async expand(items, { installation, offline }) {
    const things = items
      .filter(({ spec }) => !spec.isRemark)
      .map(({ path, spec, at }) => ({ key: `landscaper:${installation}/${path}`, name: path, item: path, spec, at }));
    const problems = items.flatMap(({ path, spec, specAt }) =>
      spec.unsupported ? { message: `${subjectOf(path)}: ${spec.unsupported}`, at: [specAt] } : [],
    );
    const [first, ...others] = problems;
    if (!offline || !first) return { things, problems };
    const more = others.length > 0 ? ` (and ${formatCount(others.length)} more)` : '';
    return { things, notes: [`an apply would refuse ${first.message}${more}`] };
  },
});
