import * as z from 'zod';
import { closeConnections } from '../../kube/index.js';
import { defineProvider } from '../contract/index.js';
import { expand } from './input/expand.js';
import { uses } from './input/needs.js';
import { awaitReady, install } from './install/install.js';
import { detach } from './plan/detach.js';
import { forecast } from './plan/forecast.js';
import { diff, observe } from './plan/observe.js';
import { preflight } from './plan/preflight.js';
import { essenceOf, type HelmSpec, helmSchema, type ReleaseHandle, type ReleaseSpec } from './schema.js';
import { secretValues } from './secrets.js';
import { uninstall } from './uninstall/uninstall.js';
import { watch } from './uninstall/watch.js';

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
  borrows: (handle) => (handle as ReleaseHandle).borrowedNamespaces ?? [],
  corrections: z.strictObject({ context: z.string().min(1).optional(), noHooks: z.boolean().optional() }),
  essence: essenceOf,
  secrets: ({ values }) => secretValues(values),
  close: async () => closeConnections(),
});
