import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, ServiceError, WorkflowFailedError, type WorkflowHandle } from '@temporalio/client';
import { InvalidInputError, NoRunError, UnavailableError, UnknownInstallationError } from '../model/core/index.js';
import { type Answer, type Parcel, REQUEST_WORKFLOW, type RequestKind, type Requests } from '../model/run/index.js';
import type { Keyring } from '../support/index.js';
import { fromParcel, hashOfClearInput, packJson, toParcel, unpackJson } from '../support/index.js';
import type { CallOptions } from './api.js';

const WORKER_PATIENCE_MS = 15_000;
// A workflow that no worker has touched has only its start and its first task.
const UNTOUCHED_HISTORY = 2;

/** Sends a client's requests to the workers, through Temporal. */
export class Channel {
  constructor(
    readonly temporal: Client,
    readonly taskQueue: string,
    readonly keyring: Keyring,
  ) {}

  /** Runs calls to Temporal under the caller's signal, and gives their failures the client's own types. */
  async call<T>({ signal }: CallOptions, calls: () => Promise<T>): Promise<T> {
    signal?.throwIfAborted();
    try {
      if (!signal) return await calls();
      // The SDK adds a listener for each request and removes none, so it gets a signal that ends with the call.
      const own = AbortSignal.any([signal]);
      setMaxListeners(0, own);
      return await this.temporal.withAbortSignal(own, calls);
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof ServiceError)) throw error;
      const cause = error.cause instanceof Error ? `: ${error.cause.message}` : '';
      throw new UnavailableError(`${error.message}${cause}`, { cause: error });
    }
  }

  ask<Kind extends RequestKind>(
    kind: Kind,
    request: Requests[Kind][0],
    options: CallOptions,
  ): Promise<Requests[Kind][1]> {
    return this.call(options, async () => {
      const workflowId = `coppice-${kind}-${randomUUID()}`;
      const fields = { kind, ...request };
      const seal =
        this.keyring.ids.length > 0 ? packJson(this.keyring, hashOfClearInput(workflowId, fields)) : undefined;
      const handle = await this.temporal.workflow.start(REQUEST_WORKFLOW, {
        workflowId,
        taskQueue: this.taskQueue,
        args: [{ ...fields, seal }],
        workflowExecutionTimeout: '15 minutes',
      });
      const answer = await this.needingWorker<Answer>(handle, handle.result()).catch((error: unknown) => {
        if (!(error instanceof WorkflowFailedError)) throw error;
        throw new UnavailableError(`The worker could not answer: ${rootMessage(error)}`, { cause: error });
      });
      if ('problems' in answer) throw new InvalidInputError(answer.problems);
      if ('error' in answer)
        throw new (answer.error === 'no-run' ? NoRunError : UnknownInstallationError)(answer.message);
      if ('value' in answer) return answer.value as Requests[Kind][1];
      return unpackJson(
        this.keyring,
        await fromParcel(answer.parcel, (hash) => this.ask('getPart', { hash }, options)),
      );
    });
  }

  /** Packs `content` into a parcel, encrypted if there is a key. A large one is first uploaded in parts. */
  send(content: unknown, options: CallOptions): Promise<Parcel> {
    return toParcel(packJson(this.keyring, content), (part) => this.ask('putPart', { part }, options));
  }

  /** Awaits `result`. If no worker starts the workflow in time, terminates it and throws `UnavailableError`. */
  async needingWorker<T>(handle: WorkflowHandle, result: Promise<T>): Promise<T> {
    const answered = new AbortController();
    const unheard = sleep(WORKER_PATIENCE_MS, undefined, { signal: answered.signal }).then(async () => {
      if ((await handle.describe()).historyLength > UNTOUCHED_HISTORY) return result;
      result.catch(() => {});
      throw new UnavailableError(
        `No worker answers on the task queue "${this.taskQueue}". Start one with: coppice worker`,
      );
    });
    try {
      return await Promise.race([result, unheard]);
    } catch (error) {
      if (error instanceof UnavailableError) await handle.terminate('no worker took it').catch(() => {});
      throw error;
    } finally {
      answered.abort();
    }
  }
}

export function rootMessage(error: Error): string {
  return error.cause instanceof Error ? rootMessage(error.cause) : error.message;
}
