// A chart whose imports have no values yet is rendered with stand-ins, so that a scope refuses it before anything changes.

import type { JsonObject } from '../../../model/core/index.js';
import { OutOfScope, withStandIn } from '../../../model/input/index.js';
import type { Attempt } from '../../../support/processes/index.js';
import { requireObjectsInScope } from '../members/declare.js';
import { renderRelease } from '../program/render.js';
import { hookObjects, ordinaryObjects } from '../record/manifest.js';
import type { Site } from '../record/site.js';
import type { ReleaseSpec } from '../schema.js';
import { crdsOf } from './crds.js';

/** A chart may refuse a value of another type. A null unsets the value. */
const STAND_INS = ['unknown-import', null, 1];
const ADVICE = 'Its imports are not known yet; if they decide this, apply their exporters first, with --only';

/** Throws `OutOfScope`, and nothing else: what only the real values bring out is checked by the release's step. */
export async function requireChartInScope(site: Site<ReleaseSpec>, attempt: Attempt): Promise<void> {
  if (!site.spec.namespaces) return;
  for (const standIn of STAND_INS) {
    try {
      const values = (withStandIn(site.spec.values, standIn) ?? {}) as JsonObject;
      const tried = { ...site, spec: { ...site.spec, values } };
      await crdsOf(tried, attempt);
      const content = await renderRelease(tried, attempt, undefined);
      return await requireObjectsInScope(tried, () => [...ordinaryObjects(content), ...hookObjects(content)]);
    } catch (error) {
      if (error instanceof OutOfScope) throw new OutOfScope([...error.problems, { message: ADVICE }]);
    }
  }
}
