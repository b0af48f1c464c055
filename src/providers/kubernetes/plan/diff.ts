import {
  ApiError,
  briefMessage,
  connectTo,
  diffObjects,
  dryRun,
  hasCode,
  immutableFields,
  isSecret,
  type KubeObject,
  locate,
  managerOf,
  type ObjectSpec,
  refOf,
  type Trial,
  withoutStringData,
} from '../../../kube/index.js';
import { isJsonObject, type Json, valueAt } from '../../../model/core/index.js';
import { importsUsedIn } from '../../../model/input/index.js';
import type { Subject } from '../../contract/index.js';
import { intentOf } from '../handle.js';
import { isNeverUpdated } from '../policies.js';

/** Returns a diff of what an apply would change, from a server-side dry run. */
export async function diffObject(subject: Subject<ObjectSpec>, trial?: Trial): Promise<string | undefined> {
  const { name, spec } = subject;
  if (importsUsedIn(spec.object).length > 0)
    return `${name}: no diff, since its imports are known only when it is applied\n`;
  if (spec.settings?.hidesDiff) return `${name}: no diff, since one of kapp's diffMaskRules matches it\n`;
  if (trial && !isNeverUpdated(subject)) return diffObjects(name, trial.live, trial.after);
  const connection = await connectTo(spec);
  const resource = await connection.discovery.resource(refOf(spec));
  const live = (await locate(connection, refOf(spec)))?.live;
  if (live && isNeverUpdated(subject)) return `${name}: its policy leaves the live object as it is\n`;
  // The run may create the object's CRD or Namespace first. Until then no dry run is possible, so show the manifest.
  if (!resource) return diffObjects(name, live, spec.object);
  try {
    return await diffObjects(
      name,
      live,
      await dryRun({ connection, resource, manager: managerOf(spec) }, intentOf(subject), live),
    );
  } catch (error) {
    if (hasCode(error, 404)) return diffObjects(name, live, spec.object);
    if (!(error instanceof ApiError)) throw error;
    const fields = live ? immutableFields(error, spec.object, live) : [];
    if (live && fields.length > 0) {
      const diff = await diffObjects(name, live, overlay(live, withoutStringData(spec.object)) as KubeObject);
      return `${name}: ${fields.join(' and ')} cannot be changed in place\n${diff ?? ''}`;
    }
    // The server's message may quote a Secret's value.
    return `${name}: the server refuses it: ${isSecret(spec.object) ? `status ${error.code}` : briefMessage(error)}\n`;
  }
}

/** The manifest on top of the live object, so that the server's defaults do not show as removed. */
function overlay(live: Json | undefined, declared: Json): Json {
  if (Array.isArray(declared)) return declared.map((entry, index) => overlay(valueAt(live, [index]), entry));
  if (!isJsonObject(declared) || !isJsonObject(live)) return declared;
  const changed = Object.entries(declared).map(([key, value]) => [key, overlay(valueAt(live, [key]), value)]);
  return { ...live, ...Object.fromEntries(changed) };
}
