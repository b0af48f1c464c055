import {
  ApiError,
  connectTo,
  diffObjects,
  GUEST_MANAGER,
  hasCode,
  isSecret,
  locate,
  type ObjectSpec,
  refOf,
} from '../../kube/index.js';
import { importsUsedIn } from '../../model/input/index.js';
import type { Subject } from '../contract/index.js';
import { asSent } from './apply.js';
import { isBorrowed } from './handle.js';

/** Returns a diff of what an apply would change, from a server-side dry run. */
export async function diffObject(subject: Subject<ObjectSpec>): Promise<string | undefined> {
  const { name, spec } = subject;
  if (importsUsedIn(spec.object).length > 0)
    return `${name}: no diff, since its imports are known only when it is applied\n`;
  const connection = await connectTo(spec);
  const resource = await connection.discovery.resource(refOf(spec));
  const live = (await locate(connection, refOf(spec)))?.live;
  // The run may create the object's CRD or Namespace first. Until then no dry run is possible, so show the manifest.
  if (!resource) return diffObjects(name, live, spec.object);
  try {
    const manager = live && isBorrowed(subject, live.metadata) ? GUEST_MANAGER : undefined;
    return await diffObjects(
      name,
      live,
      await connection.apply(resource, asSent(spec.object, resource), { manager, dryRun: true }),
    );
  } catch (error) {
    if (hasCode(error, 404)) return diffObjects(name, live, spec.object);
    if (!(error instanceof ApiError)) throw error;
    // The server's message may quote a Secret's value.
    return `${name}: the server refuses it: ${isSecret(spec.object) ? `status ${error.code}` : error.message}\n`;
  }
}
