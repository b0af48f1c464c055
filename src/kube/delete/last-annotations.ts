import type { Connection } from '../api/connection.js';
import { ignoring } from '../api/errors.js';
import type { Located } from '../live/locate.js';

/** Landscaper's `annotateBeforeDelete`, as JSON. A controller may read these to keep what the object stands for. */
export const ANNOTATE_BEFORE_DELETE = 'coppice/annotate-before-delete';

/** Gives an object the annotations that it asks for before its deletion. Returns whether it has to be read again. */
export async function annotateBeforeDelete(
  connection: Connection,
  { resource, live: { metadata } }: Located,
  signal?: AbortSignal,
): Promise<boolean> {
  const annotations: Record<string, string> = JSON.parse(metadata.annotations?.[ANNOTATE_BEFORE_DELETE] ?? '{}');
  if (Object.entries(annotations).every(([key, value]) => metadata.annotations?.[key] === value)) return false;
  const patch = { metadata: { resourceVersion: metadata.resourceVersion, annotations } };
  await connection.patch(resource, metadata, patch, signal).catch(ignoring(404, 409));
  return true;
}
