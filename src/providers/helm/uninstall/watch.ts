import { locate, parseObjectKey, untilGone } from '../../../kube/index.js';
import type { Subject } from '../../contract/index.js';
import { reach } from '../release/work.js';
import type { ReleaseSpec } from '../schema.js';

/** Resolves to true once one of the release's terminating objects has gone, and to false if none is terminating. */
export async function watch(
  { spec, covers }: Subject<ReleaseSpec> & { covers: string[] },
  signal: AbortSignal,
): Promise<boolean> {
  const { connection } = await reach(spec, signal);
  for (const ref of covers.flatMap((key) => parseObjectKey(key) ?? [])) {
    const found = await locate(connection, ref, signal);
    if (found?.live.metadata.deletionTimestamp)
      return untilGone(connection, found.resource, found.live.metadata, signal);
  }
  return false;
}
