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

/** What an apply would change, by a dry run on the server. */
export async function diffObject(subject: Subject<ObjectSpec>): Promise<string | undefined> {
  const { name, spec } = subject;
  if (importsUsedIn(spec.object).length > 0)
    return `${name}: no diff, since its imports are known only when it is applied\n`;
  const connection = await connectTo(spec);
  const resource = await connection.discovery.resource(refOf(spec));
  const live = (await locate(connection, refOf(spec)))?.live;
  // Its kind or its Namespace may come with the same run.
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
    // The server's words may quote a value.
    return `${name}: the server refuses it: ${isSecret(spec.object) ? `status ${error.code}` : error.message}\n`;
  }
}
