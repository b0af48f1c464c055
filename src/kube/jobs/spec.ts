import { isJsonObject, valueAt } from '../../model/core/index.js';
import { hashOf } from '../../support/index.js';
import type { KubeObject } from '../objects/object.js';

export const hasTtl = (job: KubeObject): boolean => valueAt(job, ['spec', 'ttlSecondsAfterFinished']) != null;
export const isSuspended = (job: KubeObject): boolean => valueAt(job, ['spec', 'suspend']) === true;

/** These fields can change on an existing Job without running it again, so they do not run a removed one again either. */
const SETTINGS = ['ttlSecondsAfterFinished', 'suspend', 'parallelism', 'activeDeadlineSeconds', 'backoffLimit'];

/** A digest of what a Job does. A Job runs once for each digest. */
export function workOf({ spec }: KubeObject): string {
  const fields = Object.entries(isJsonObject(spec) ? spec : {});
  return hashOf(Object.fromEntries(fields.filter(([field]) => !SETTINGS.includes(field))));
}

export const UNKNOWN_OUTCOME =
  'it was removed before it was seen to finish, so its outcome is unknown. The next apply runs it again';
