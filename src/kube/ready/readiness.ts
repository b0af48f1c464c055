import type { Connection } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { isCustomResource } from '../objects/kinds.js';
import type { KubeObject } from '../objects/object.js';
import { whyNotReady } from '../objects/readiness.js';
import { byHealth, type Expectation } from './custom.js';
import type { Health } from './health.js';
import { readPromised } from './promises.js';

/** Like `whyNotReady`, by the item's health rule or else with what the object's CRD promises. */
export async function whyNotHealthy(
  { connection, resource, signal }: { connection: Connection; resource: Resource; signal?: AbortSignal },
  live: KubeObject,
  { health, before, isAwaited }: Omit<Expectation, 'promised'> & { health?: Health },
): Promise<string | undefined> {
  if (health) return byHealth(live, health, before);
  const promised = isCustomResource(resource) ? await readPromised(connection, resource, signal) : undefined;
  return whyNotReady(live, { before, isAwaited, promised });
}
