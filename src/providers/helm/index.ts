import * as z from 'zod';
import { closeConnections } from '../../kube/index.js';
import { defineProvider } from '../contract/index.js';
import { detach } from './detach.js';
import { expand } from './expand.js';
import { forecast } from './forecast.js';
import { awaitReady, install } from './install.js';
import { uses } from './needs.js';
import { diff, observe } from './observe.js';
import { preflight } from './preflight.js';
import { essenceOf, type HelmSpec, helmSchema, type ReleaseSpec } from './schema.js';
import { secretValues } from './secrets.js';
import { uninstall } from './uninstall.js';
import { watch } from './watch.js';

export const helmProvider = defineProvider<HelmSpec, ReleaseSpec>({
  type: 'helm',
  schema: helmSchema,
  expand,
  observe,
  diff,
  watch,
  preflight,
  forecast,
  detach,
  apply: install,
  awaitReady,
  delete: uninstall,
  uses,
  corrections: z.strictObject({ context: z.string().min(1).optional(), noHooks: z.boolean().optional() }),
  essence: essenceOf,
  secrets: ({ values }) => secretValues(values),
  close: async () => closeConnections(),
});
