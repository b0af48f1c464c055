import { stripVTControlCharacters } from 'node:util';
import type { JsonObject } from '../../model/core/index.js';
import { maskSecrets } from '../../support/index.js';
import { type Connection, objectPath } from '../api/connection.js';
import { ignoring } from '../api/errors.js';
import { containersOf, podsOf } from '../live/pods.js';
import { PODS, SECRETS } from '../objects/built-in.js';
import { type LiveObject, refOf } from '../objects/object.js';
import { objectsAt, textAt } from '../objects/paths.js';
import { secretsOf } from '../objects/secrets.js';
import { referencesOf } from '../order/references.js';

const LINES = 15;
const MOST_CHARACTERS = 1000;
const TIMEOUT_MS = 5000;

/**
 * Returns the last lines that a Pod, or the newest failed Pod of a Job, has logged. The values of the Secrets that the
 * Pod uses are masked. Returns undefined if there is no log to read. Never throws, since it only adds to an error.
 */
export async function logTail(connection: Connection, jobOrPod: LiveObject): Promise<string | undefined> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const pods = await podsOf(connection, jobOrPod, signal);
    const pod = pods.find((each) => failedContainer(each)) ?? pods[0];
    if (!pod) return undefined;
    const [log, secrets] = await Promise.all([
      readLog(connection, pod, signal),
      secretsUsedBy(connection, pod, signal),
    ]);
    const masked = maskSecrets(stripVTControlCharacters(log), secrets);
    return masked.trimEnd().slice(-MOST_CHARACTERS) || undefined;
  } catch {
    return undefined;
  }
}

/** Returns `reason`, followed by the end of the log if there is one. */
export async function describeFailure(connection: Connection, reason: string, jobOrPod?: LiveObject): Promise<string> {
  const log = jobOrPod && (await logTail(connection, jobOrPod));
  return log ? `${reason}. The end of its log:\n${log}` : reason;
}

const lastExit = (container: JsonObject | undefined): JsonObject | undefined =>
  objectsAt(container, 'state.terminated')[0] ?? objectsAt(container, 'lastState.terminated')[0];

const failedContainer = (pod: LiveObject): JsonObject | undefined =>
  containersOf(pod).find((container) => lastExit(container)?.exitCode);

/** Where the log cannot be read, as when the node is gone, the container's termination message stands in for it. */
async function readLog(connection: Connection, pod: LiveObject, signal: AbortSignal): Promise<string> {
  const failed = failedContainer(pod);
  const container = textAt(failed, 'name') || textAt(pod, 'spec.containers.name');
  const query = new URLSearchParams({ container, tailLines: String(LINES), limitBytes: '262144' });
  const path = `${objectPath(PODS, pod.metadata)}/log?${query}`;
  const log = await connection.transport.text({ path, accept: '*/*', signal }).catch(() => '');
  return log || textAt(lastExit(failed), 'message');
}

async function secretsUsedBy(connection: Connection, pod: LiveObject, signal: AbortSignal): Promise<string[]> {
  const object = { ...pod, apiVersion: PODS.version, kind: PODS.kind };
  const references = referencesOf({ key: '', context: '', object, ref: refOf({ cluster: '', object }) });
  const names = new Set(
    references.filter(({ target }) => target.kind === SECRETS.kind).map(({ target }) => target.name),
  );
  const { namespace } = pod.metadata;
  const secrets = await Promise.all(
    [...names].map((name) => connection.get(SECRETS, { namespace, name }, { signal }).catch(ignoring(403))),
  );
  return secrets.flatMap((secret) => (secret ? secretsOf(secret) : []));
}
