import {
  ApiError,
  asSent,
  briefMessage,
  type Connection,
  causeOfRefusal,
  chooseName,
  connectTo,
  hasCode,
  hasPlaceholders,
  isCustomResource,
  type KubeObject,
  NAMESPACE,
  ONLY_IF_ABSENT,
  objectName,
  refOf,
  runsToCompletion,
  send,
  whyNotServed,
} from '../../../kube/index.js';
import type { PlannedApply, Preflight, PreflightContext } from '../../contract/index.js';
import type { HookSetSpec } from './spec.js';

const TIMEOUT_MS = 30_000;

/** Dry-runs the hooks of the sets that a run changes. A cluster that does not answer refuses nothing for certain. */
export async function preflightHookSets(
  sets: PlannedApply<HookSetSpec>[],
  context: PreflightContext,
): Promise<Preflight[]> {
  const followers = context.following(() => true);
  const answers = sets.map(async ({ key, spec }): Promise<Preflight[]> => {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const connection = await connectTo(spec, signal);
    const mayGetNamespace =
      spec.moment !== 'pre-apply' || followers.has(key) || spec.hooks.some(({ kind }) => kind === NAMESPACE.kind);
    const refusals = await Promise.all(
      spec.hooks.map(async (hook) => {
        const why = await refusalOf(connection, hook, mayGetNamespace, signal);
        const name = hook.metadata.name ?? hook.metadata.generateName;
        return why ? [`the hook ${objectName({ ...refOf({ ...spec, object: hook }), name })}: ${why}`] : [];
      }),
    );
    const refusal = refusals.flat().join('; ');
    return refusal ? [{ key, refusal }] : [];
  });
  return (await Promise.all(answers.map((answer) => answer.catch(() => [])))).flat();
}

/** Returns why the server is certain to refuse the hook, or undefined. */
async function refusalOf(
  connection: Connection,
  hook: KubeObject,
  mayGetNamespace: boolean,
  signal: AbortSignal,
): Promise<string | undefined> {
  const ref = refOf({ cluster: '', object: hook });
  // An earlier step may install or change the CRD, and a placeholder may be what the server objects to.
  if (isCustomResource(ref) || hasPlaceholders(hook)) return undefined;
  const resource = await connection.discovery.resource(ref);
  if (!resource) return whyNotServed(connection, ref);
  const errorFor = (place: { name: string; namespace?: string }): Promise<unknown> =>
    send({ connection, resource, signal }, asSent(hook, resource, { ...place, ...ONLY_IF_ABSENT }), {
      dryRun: true,
    }).then(
      () => undefined,
      (error: unknown) => error,
    );

  const name = chooseName(hook);
  let error = await errorFor({ name });
  if (hasCode(error, 409) && runsToCompletion(ref)) {
    // The Job of the last run has the name, and will be deleted first.
    error = await errorFor({ name: chooseName({ ...hook, metadata: { name: '', generateName: name } }) });
  } else if (error instanceof ApiError && causeOfRefusal(error) === 'missing-namespace') {
    if (!mayGetNamespace)
      return `its Namespace ${ref.namespace} does not exist. Declare it, or pass --create-namespace`;
    error = await errorFor({ name, namespace: connection.namespace });
  }
  const isInvalid = error instanceof ApiError && error.code !== 409 && causeOfRefusal(error) === 'invalid';
  return isInvalid ? `the server refuses it: ${briefMessage(error as ApiError)}` : undefined;
}
