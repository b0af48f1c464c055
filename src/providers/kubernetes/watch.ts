import { connectTo, locate, type ObjectSpec, refOf, untilGone } from '../../kube/index.js';
import type { Subject } from '../contract/index.js';

/** Resolves to true once the object that is there now has gone. */
export async function watchObject({ spec }: Subject<ObjectSpec>, signal: AbortSignal): Promise<boolean> {
  const connection = await connectTo(spec, signal);
  const found = await locate(connection, refOf(spec), signal);
  return !found || untilGone(connection, found.resource, found.live.metadata, signal);
}
