import { z } from 'zod';
import { closeConnections } from '../../kube/index.js';
import { defineProvider } from '../contract/index.js';
import { forecastBases, forecastHeads } from './forecast.js';
import { discoverReleases } from './import.js';
import { expand } from './input/expand.js';
import { open } from './members/open.js';
import { markFailed } from './record/marks.js';
import { essenceOf, type HelmItem, helmSchema, RECORD_TYPE, type ReleaseSpec } from './schema.js';
import { secretValues } from './secrets.js';
import { beginApply, endUninstall } from './steps/base.js';
import { beginUninstall, endApply } from './steps/head.js';

export { forReleases } from './members/objects.js';

const common = {
  quick: true,
  corrections: z.strictObject({ context: z.string().min(1).optional(), noHooks: z.boolean().optional() }),
  essence: essenceOf,
  secrets: ({ values }: ReleaseSpec) => secretValues(values),
};

/** The head of a release. Helm renders it, and the provider of plain objects applies and deletes its members. */
export const helmProvider = defineProvider<HelmItem, ReleaseSpec>({
  ...common,
  type: 'helm',
  schema: helmSchema,
  expand,
  open,
  discover: discoverReleases,
  forecast: forecastHeads,
  apply: endApply,
  delete: beginUninstall,
  close: async () => closeConnections(),
});

/** The base of a release, which stands for Helm's record. */
export const helmRecordProvider = defineProvider<never, ReleaseSpec>({
  ...common,
  type: RECORD_TYPE,
  internal: true,
  schema: z.never(),
  expand: async () => ({ things: [] }),
  apply: beginApply,
  interrupt: ({ spec }) => markFailed(spec),
  forecast: forecastBases,
  delete: endUninstall,
});
export { refusingPostRenderers } from './program/post-renderer.js';
