import { LRUCache } from 'lru-cache';
import { cached, type JsonObject, valueAt } from '../../model/core/index.js';
import type { Connection } from '../api/connection.js';
import { PODS } from '../objects/built-in.js';
import { conditionOf, describeCondition, isTrue } from '../objects/conditions.js';
import type { KubeObject, LiveObject } from '../objects/object.js';
import { objectsAt, textAt } from '../objects/paths.js';
import { eventsAbout } from './events.js';
import { containersOf, podsOf } from './pods.js';

/** A wait polls more often than its reason needs to be renewed. */
const answers = new LRUCache<string, Promise<string | undefined>>({ max: 1000, ttl: 2000 });

/**
 * Names one of a workload's Pods that is not ready, and says why. Returns undefined if there is none, or if the Pods
 * cannot be read. Never throws, since it only adds to a reason.
 */
export function whyPodIsNotReady(
  connection: Connection,
  workload: KubeObject,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const { namespace, name } = workload.metadata;
  const key = [connection.description, workload.kind, namespace, name].join('/');
  return cached(answers, key, () => findUnready(connection, workload, signal).catch(() => undefined));
}

async function findUnready(
  connection: Connection,
  workload: KubeObject,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const isPod = workload.kind === PODS.kind;
  if (!isPod && objectsAt(workload, 'spec.template.spec.containers').length === 0) return undefined;
  const live = isPod ? await connection.get(PODS, workload.metadata, { signal }) : (workload as LiveObject);
  const pods = (live ? await podsOf(connection, live, signal) : []).filter(
    (pod) => !isTrue(pod, 'Ready') && phaseOf(pod) !== 'Succeeded',
  );
  const current = pods.filter(({ metadata }) => !metadata.deletionTimestamp);
  const pod = current.find(faultOf) ?? current[0] ?? pods[0];
  if (!pod) return undefined;
  const why = pod.metadata.deletionTimestamp ? 'it is terminating' : faultOf(pod);
  return `Pod ${pod.metadata.name} is not ready: ${why ?? (await lastWarning(connection, pod, signal)) ?? stateOf(pod)}`;
}

const phaseOf = (pod: LiveObject): string => String(valueAt(pod, ['status', 'phase']) ?? 'Pending');

const STARTING = ['ContainerCreating', 'PodInitializing'];

const inWords = (state: JsonObject | undefined): string =>
  [textAt(state, 'reason'), textAt(state, 'message')].filter(Boolean).join(': ');

/** Returns the fault that the Pod's status shows, or undefined if it shows none. */
function faultOf(pod: LiveObject): string | undefined {
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (scheduled?.status === 'False') return describeCondition(scheduled);
  for (const container of containersOf(pod).filter(({ ready }) => !ready)) {
    const name = `container ${textAt(container, 'name')}`;
    const [waiting] = objectsAt(container, 'state.waiting');
    const [ended] = [...objectsAt(container, 'state.terminated'), ...objectsAt(container, 'lastState.terminated')];
    // A termination message can contain anything that the container knows, so only the reason is shown.
    const exit = ended?.exitCode ? `exited with code ${ended.exitCode} (${textAt(ended, 'reason') || 'Error'})` : '';
    if (waiting && !STARTING.includes(textAt(waiting, 'reason')))
      return `${name} is waiting (${inWords(waiting)})${exit && `, and last ${exit}`}`;
    if (exit) return `${name} ${exit}`;
  }
  return inWords(objectsAt(pod, 'status')[0]) || undefined;
}

/** A failing probe or a volume that cannot be mounted shows only in Events. */
async function lastWarning(connection: Connection, pod: LiveObject, signal?: AbortSignal): Promise<string | undefined> {
  const events = await eventsAbout(connection, pod.metadata.namespace, pod.metadata.uid, signal);
  const time = (event: LiveObject): string => textAt(event, 'lastTimestamp') || textAt(event, 'eventTime');
  const [last] = events.filter(({ type }) => type === 'Warning').sort((a, b) => time(b).localeCompare(time(a)));
  return last && inWords(last);
}

function stateOf(pod: LiveObject): string {
  const ready = conditionOf(pod, 'Ready');
  return ready?.reason ? describeCondition(ready) : `its phase is ${phaseOf(pod)}`;
}
