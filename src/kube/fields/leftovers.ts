import { isJsonObject, type JsonObject, valueAt } from '../../model/core/index.js';
import { type KubeObject, kindName, kindOf } from '../objects/object.js';
import { objectsAt } from '../objects/paths.js';
import { entryNamed, type FieldSet, fieldSetOf, has } from './field-sets.js';
import { fieldsOf } from './owners.js';

const TEMPLATE = ['spec', 'template', 'spec'];
const WORKLOADS = new Map<string, { pod: string[]; strategy?: string }>([
  ['Deployment.apps', { pod: TEMPLATE, strategy: 'strategy' }],
  ['StatefulSet.apps', { pod: TEMPLATE, strategy: 'updateStrategy' }],
  ['DaemonSet.apps', { pod: TEMPLATE, strategy: 'updateStrategy' }],
  ['ReplicaSet.apps', { pod: TEMPLATE }],
  ['ReplicationController', { pod: TEMPLATE }],
  ['CronJob.batch', { pod: ['spec', 'jobTemplate', ...TEMPLATE] }],
]);

const PROBES = ['livenessProbe', 'readinessProbe', 'startupProbe'];
const HANDLERS = ['exec', 'httpGet', 'tcpSocket', 'grpc'];

/** One place in the manifest and in the live object, with its path in a `FieldSet`. */
interface Pair {
  declared: JsonObject;
  live: JsonObject;
  path: string[];
}

/**
 * The live fields that contradict the manifest, and that a server-side apply would leave in place because the server
 * or someone else has set them. An example is the default `rollingUpdate` of a Deployment that changes to `Recreate`.
 */
export function leftoverFields(object: KubeObject, live: KubeObject): FieldSet {
  const workload = WORKLOADS.get(kindName(kindOf(object)));
  if (!workload) return {};
  const root: Pair = { declared: object, live, path: [] };
  const pods = at(root, workload.pod);
  const containers = pods.flatMap((pod) => [...entries(pod, 'containers'), ...entries(pod, 'initContainers')]);
  return fieldSetOf([
    ...(workload.strategy ? at(root, ['spec', workload.strategy]) : [])
      .filter(({ declared }) => declared.type && declared.type !== 'RollingUpdate')
      .flatMap((strategy) => undeclared(strategy, ['rollingUpdate'])),
    ...pods.flatMap((pod) => formerAccount(pod, live)),
    ...pods.flatMap((pod) => entries(pod, 'volumes')).flatMap(otherSources),
    ...containers.flatMap((each) => entries(each, 'env')).flatMap((each) => oneOf(each, ['value', 'valueFrom'])),
    ...containers.flatMap((each) => PROBES.flatMap((probe) => at(each, [probe]))).flatMap((it) => oneOf(it, HANDLERS)),
  ]);
}

function at(pair: Pair, fields: string[]): Pair[] {
  const [declared, live] = [valueAt(pair.declared, fields), valueAt(pair.live, fields)];
  const path = [...pair.path, ...fields.map((field) => `f:${field}`)];
  return isJsonObject(declared) && isJsonObject(live) ? [{ declared, live, path }] : [];
}

function entries(pair: Pair, list: string): Pair[] {
  const byName = new Map(objectsAt(pair.live, list).map((entry) => [entry.name, entry]));
  return objectsAt(pair.declared, list).flatMap((declared) => {
    const live = byName.get(declared.name);
    return live ? [{ declared, live, path: [...pair.path, `f:${list}`, entryNamed(declared.name)] }] : [];
  });
}

const undeclared = ({ declared, live, path }: Pair, fields: string[]): string[][] =>
  fields.filter((field) => declared[field] == null && field in live).map((field) => [...path, `f:${field}`]);

/** Of fields that exclude each other, the manifest's choice displaces the others. */
const oneOf = (pair: Pair, fields: string[]): string[][] =>
  fields.some((field) => pair.declared[field] != null) ? undeclared(pair, fields) : [];

const otherSources = (volume: Pair): string[][] =>
  oneOf(
    volume,
    Object.keys({ ...volume.declared, ...volume.live }).filter((field) => field !== 'name'),
  );

/** The server copies `serviceAccountName` to its deprecated alias and back, so dropping one alone changes nothing. */
function formerAccount(pod: Pair, { metadata }: KubeObject): string[][] {
  const fields = ['serviceAccountName', 'serviceAccount'];
  if (pod.declared.serviceAccountName || pod.declared.serviceAccount === pod.live.serviceAccountName) return [];
  const wasDeclared = (metadata.managedFields ?? []).some(
    (entry) => entry.operation === 'Apply' && fields.some((field) => has(fieldsOf(entry), [...pod.path, `f:${field}`])),
  );
  return wasDeclared ? undeclared(pod, fields) : [];
}
