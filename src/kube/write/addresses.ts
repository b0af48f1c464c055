import pLimit from 'p-limit';
import { valueAt } from '../../model/core/index.js';
import type { Connection } from '../api/connection.js';
import { ignoring } from '../api/errors.js';
import { builtIn } from '../objects/built-in.js';
import { type KubeObject, type ObjectRef, objectKey } from '../objects/object.js';
import { objectsAt, textsAt } from '../objects/paths.js';

// No two Services of a cluster can have the same node port or cluster IP.

const SERVICES = builtIn('v1', 'Service');
const PARALLEL_READS = 16;

const nodePort = (port: unknown): string => `node port ${port}`;

/** The addresses that a Service asks for or has, such as `node port 30080`. Returns none for any other object. */
export function addressesOf(object: KubeObject): string[] {
  if (object.kind !== 'Service' || object.apiVersion !== 'v1') return [];
  const ports = objectsAt(object, 'spec.ports').map((port) => port.nodePort);
  const ips = [...textsAt(object, 'spec.clusterIP'), ...textsAt(object, 'spec.clusterIPs')];
  return [
    ...new Set([
      ...[...ports, valueAt(object, ['spec', 'healthCheckNodePort'])].filter(Boolean).map(nodePort),
      ...ips.filter((ip) => ip && ip !== 'None').map((ip) => `cluster IP ${ip}`),
    ]),
  ];
}

/** Reads these Services, and returns the key of the one that has each address. */
export async function addressHolders(connection: Connection, services: ObjectRef[]): Promise<Map<string, string>> {
  const pairs = await pLimit(PARALLEL_READS).map(services, async (ref) => {
    const live = await connection.get(SERVICES, ref).catch(ignoring(403));
    return live ? addressesOf(live).map((address) => [address, objectKey(ref)] as const) : [];
  });
  return new Map(pairs.flat());
}

/** Returns the object without these node ports, for a dry run while another Service still has them. */
export function withoutNodePorts(object: KubeObject, addresses: string[]): KubeObject {
  if (addresses.length === 0) return object;
  const isTaken = (field: string, value: unknown): boolean =>
    (field === 'nodePort' || field === 'healthCheckNodePort') && addresses.includes(nodePort(value));
  return JSON.parse(JSON.stringify(object, (field, value) => (isTaken(field, value) ? undefined : value)));
}
