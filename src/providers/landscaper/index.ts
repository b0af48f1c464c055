import * as z from 'zod';
import { formatCount } from '../../model/core/index.js';
import { subjectOf } from '../../model/input/index.js';
import { defineProvider } from '../contract/index.js';

const schema = z.strictObject({
  /** Why Coppice cannot apply the item, and what to pass instead. Without it, the item is a no-op. */
  unsupported: z.string().optional(),
  /** The item is not part of the graph. It exists only to make a run fail with the message in `unsupported`. */
  isRemark: z.boolean().optional(),
});

export type LandscaperSpec = z.infer<typeof schema>;

/**
 * The provider of Landscaper items that deploy nothing or that Coppice cannot deploy. They are nodes of the graph, so
 * `plan --from` can order them. A run against real servers is refused if any of them is `unsupported`.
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
