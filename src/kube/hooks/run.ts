import { withCause } from '../../model/core/index.js';
import type { Connection, Place } from '../api/connection.js';
import type { Resource } from '../api/discovery.js';
import { ApiError } from '../api/errors.js';
import { describeFailure } from '../jobs/log.js';
import { checkJob, runsToCompletion } from '../jobs/outcome.js';
import { currentVersion, type Seen, startFollowing, wakeOnChange } from '../live/follow.js';
import { isContainer, isCrd } from '../objects/kinds.js';
import {
  type KubeObject,
  kindName,
  kindOf,
  type LiveObject,
  type ObjectRef,
  objectName,
  refOf,
} from '../objects/object.js';
import { isMadeAsHook } from '../objects/provenance.js';
import { whyNotReady } from '../objects/readiness.js';
import { type DeletePolicy, type HookDialect, type HookPhase, hookName, hookOf, hooksFor } from './annotations.js';
import { chooseName, createHook, deleteHook, wasHook } from './objects.js';
import type { HookRecords } from './records.js';

/** An entry without a uid records the intent to create the object. */
type Entry = Seen & { ref: Ref; state: 'started' | 'succeeded' | 'cleaned' };
type Ref = Omit<ObjectRef, 'cluster'>;

/** How far the hooks of one phase are, by hook. It is JSON, and contains no part of a manifest but names. */
export type HookProgress = Record<string, Entry>;

export interface HookRun {
  connection: Connection;
  phase: HookPhase;
  /** Those that are no hooks of this phase are ignored. */
  objects: KubeObject[];
  dialect?: HookDialect;
  /** For objects that name no namespace. */
  namespace: string;
  /** What `save` was last given for this phase. Undefined starts the phase from its beginning. */
  progress: HookProgress | undefined;
  /** Must have stored the value durably when it resolves. */
  save(progress: HookProgress): Promise<void>;
  records: HookRecords;
  signal: AbortSignal;
  /** Called when the hook that is waited for changes, so that the caller need not wait for its next poll. */
  wake?: () => void;
}

/** A hook has failed, or cannot be created. The message names the hook and ends with its log. */
export class HookError extends Error {
  override name = 'HookError';

  constructor(
    message: string,
    readonly hook: string,
    cause?: ApiError,
  ) {
    super(message, { cause });
    withCause(this, { kind: 'hook-failed', hook });
  }
}

export const NAME_IS_TAKEN =
  'an object of this name exists and is not a hook. Give the hook another name, or pass --adopt';

/**
 * Runs the hooks of one phase, one after another, as far as it can without waiting. Returns what it waits for, and must
 * then be called again; returns undefined when all have succeeded. After a HookError, the next call runs the failed hook
 * again. A Job or Pod that has succeeded is never run again for the same `progress`.
 */
export async function runHooks(run: HookRun): Promise<string | undefined> {
  return new HookRunner(run).advance();
}

class HookRunner {
  readonly #hooks: { id: string; object: KubeObject }[];
  #progress: HookProgress;

  constructor(private readonly run: HookRun) {
    const counts = new Map<string, number>();
    this.#hooks = hooksFor(run.phase, run.objects, run.dialect).map((object) => {
      const id = [kindName(kindOf(object)), object.metadata.namespace, hookName(object)].join('/');
      // Several hooks may have the same generateName.
      const earlier = counts.get(id) ?? 0;
      counts.set(id, earlier + 1);
      return { id: earlier > 0 ? `${id}/${earlier}` : id, object };
    });
    this.#progress = run.progress ?? {};
  }

  async advance(): Promise<string | undefined> {
    for (const { id, object } of this.#hooks) {
      if ((this.#progress[id]?.state ?? 'started') !== 'started') continue;
      const waiting = await this.#runOne(id, object).catch((error: unknown) => {
        if (!(error instanceof ApiError)) throw error;
        throw new HookError(`${this.#label(id, object)}: ${error.message}`, hookName(object), error);
      });
      if (!waiting) continue;
      wakeOnChange(this.#progress[id]?.uid, this.run.wake);
      return `${this.#label(id, object)}: ${waiting}`;
    }
    return this.#deleteSucceeded();
  }

  async #runOne(id: string, hook: KubeObject): Promise<string | undefined> {
    const { connection, signal } = this.run;
    const resource = await this.#resourceOf(hook);
    if (!resource)
      throw new HookError(
        `${this.#label(id, hook)}: the cluster does not serve it in ${hook.apiVersion}`,
        hookName(hook),
      );
    const entry = this.#progress[id];
    const place = this.#placeOf(hook, entry?.ref.name ?? chooseName(hook));
    const { group, kind, namespaced } = resource;
    const ref = { group, kind, namespace: (namespaced && place.namespace) || '', name: place.name };
    if (!entry) {
      const waiting = await this.#clearName(id, hook, resource, ref);
      if (waiting) return `the one from an earlier run: ${waiting}`;
      const resourceVersion = runsToCompletion(resource) && (await currentVersion(connection, resource, place, signal));
      await this.#record(id, { ref, state: 'started', ...(resourceVersion && { resourceVersion }) });
      return this.#create(id, hook, resource, ref);
    }
    // An earlier attempt may have failed to create the hook, and someone else may have taken its name since.
    if (!entry.uid) await this.#earlierHook(id, hook, resource, ref);
    if (!runsToCompletion(resource)) return this.#create(id, hook, resource, ref);

    const job = await checkJob(connection, resource, place, entry, signal);
    const { uid = entry.uid, resourceVersion } = job.object?.metadata ?? {};
    if (!uid) return this.#create(id, hook, resource, ref);
    if (!entry.uid && job.exists) await this.run.records.save(hook, ref, uid);
    if (!job.exists) await this.run.records.drop(ref);
    if (job.state === 'running') {
      if (resourceVersion !== entry.resourceVersion) await this.#record(id, { uid, resourceVersion });
      return 'it has not finished yet';
    }
    if (job.state === 'succeeded') return this.#record(id, { uid, state: 'succeeded' });
    const fault =
      job.state === 'failed'
        ? `failed: ${await describeFailure(connection, job.reason, job.object)}`
        : 'was deleted before it was seen to finish, so its outcome is unknown';
    const error = new HookError(`${this.#label(id, hook)} ${fault}`, objectName(ref));
    if (this.#has(hook, 'failed')) await this.#delete(resource, ref, uid);
    await this.#prepareRetry(id);
    throw error;
  }

  /** Returns the object that has the hook's name already, if any. Throws if it is someone else's. */
  async #earlierHook(id: string, hook: KubeObject, resource: Resource, ref: Ref): Promise<LiveObject | undefined> {
    const live = await this.run.connection.get(resource, ref, { signal: this.run.signal });
    // A Namespace or CRD is never deleted for a hook, so one that exists can be used, whoever has made it.
    if (!live || isContainer(resource) || (await this.run.records.mayUse(ref, live))) return live;
    throw new HookError(`${this.#label(id, hook)}: ${NAME_IS_TAKEN}`, objectName(ref));
  }

  /** Deletes what an earlier run of the hook left under its name. Returns what that deletion waits for. */
  async #clearName(id: string, hook: KubeObject, resource: Resource, ref: Ref): Promise<string | undefined> {
    const live = await this.#earlierHook(id, hook, resource, ref);
    // An old Job can never stand for a new run, whatever its policy. Other kinds can be updated in place, and an
    // ordinary object that has become a hook is.
    const mustGo =
      live &&
      ((this.#has(hook, 'before-creation') && wasHook(live)) ||
        runsToCompletion(resource) ||
        live.metadata.deletionTimestamp);
    const fate = mustGo ? await this.#delete(resource, ref, live.metadata.uid) : live ? 'spared' : 'gone';
    if (typeof fate === 'object') return fate.pending;
    if (fate === 'gone') await this.run.records.save(hook, ref);
    return undefined;
  }

  async #delete(resource: Resource, ref: Ref, uid: string): ReturnType<typeof deleteHook> {
    const { connection, records, signal } = this.run;
    if (await records.isOrdinary(ref)) return 'spared';
    const context = {
      claims: records.claims,
      signal,
      isNew: Object.values(this.#progress).some((each) => each.uid === uid),
    };
    const fate = await deleteHook(connection, resource, { ...ref, cluster: records.target.cluster }, uid, context);
    if (fate === 'gone') await records.drop(ref);
    return fate;
  }

  async #create(id: string, hook: KubeObject, resource: Resource, ref: Ref): Promise<string | undefined> {
    const { connection, records, signal, dialect } = this.run;
    const live = await createHook({ connection, resource, signal, isOfChart: dialect === 'helm' }, hook, ref);
    const { uid, resourceVersion } = live.metadata;
    const isOwn =
      !isContainer(ref) || isMadeAsHook({ ...ref, cluster: '' }, live.metadata) || (await records.owns(ref, live));
    await (isOwn ? records.save(hook, ref, uid) : records.drop(ref));
    if (runsToCompletion(resource)) {
      startFollowing(this.run.connection, resource, live);
      await this.#record(id, { uid, resourceVersion });
      return 'it has not finished yet';
    }
    return (isCrd(resource) && whyNotReady(live)) || this.#record(id, { uid, state: 'succeeded' });
  }

  /** As in Helm, `hook-succeeded` takes effect only when the phase ends, since later hooks may need the object. */
  async #deleteSucceeded(): Promise<string | undefined> {
    for (const { id, object } of this.#hooks.toReversed()) {
      const entry = this.#progress[id];
      if (entry?.state !== 'succeeded' || !entry.uid || !this.#has(object, 'succeeded')) continue;
      const resource = await this.#resourceOf(object);
      const fate = resource && (await this.#delete(resource, entry.ref, entry.uid));
      if (typeof fate === 'object') return `${this.#label(id, object)}: ${fate.pending}`;
      await this.#record(id, { state: 'cleaned' });
    }
    return undefined;
  }

  /** Ends the phase after a failure. The retry creates again what the failed hook may need, but repeats no other Job. */
  async #prepareRetry(failed: string): Promise<void> {
    await this.#deleteSucceeded();
    const kept = this.#hooks.flatMap(({ id, object }) => {
      const entry = this.#progress[id];
      const isRepeated = this.#has(object, 'succeeded') && !runsToCompletion(kindOf(object));
      return entry && id !== failed && !isRepeated ? [[id, entry] as const] : [];
    });
    await this.run.save(Object.fromEntries(kept));
  }

  async #record(id: string, change: Partial<Entry>): Promise<undefined> {
    this.#progress = { ...this.#progress, [id]: { ...this.#progress[id], ...change } as Entry };
    await this.run.save(this.#progress);
  }

  #has(hook: KubeObject, policy: DeletePolicy): boolean {
    return hookOf(hook, this.run.dialect)?.policies.includes(policy) === true;
  }

  #resourceOf(object: KubeObject): Promise<Resource | undefined> {
    return this.run.connection.discovery.resource(kindOf(object));
  }

  #placeOf({ metadata }: KubeObject, name: string): Place {
    return { namespace: metadata.namespace || this.run.namespace, name };
  }

  #label(id: string, object: KubeObject): string {
    const name = this.#progress[id]?.ref.name ?? hookName(object);
    return `${this.run.phase} hook ${objectName({ ...refOf({ cluster: '', object }), name })}`;
  }
}
