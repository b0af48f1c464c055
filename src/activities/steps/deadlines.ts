import { setMaxListeners } from 'node:events';
import ms from 'ms';

// How long a provider has to stop once its signal is aborted. After that the attempt has expired.
const STOPPING_MS = 10_000;
// A quick attempt reuses a running deadline if that shortens its timeout by no more than this fraction.
const SHARED_FOR = 0.01;

/** When an attempt has to end. */
export class Deadline {
  readonly at: number;
  readonly signal: AbortSignal;
  /** Rejects if the provider is still running STOPPING_MS after the deadline. */
  readonly expired: Promise<never>;
  timedOut = false;
  users = 0;
  readonly #controller = new AbortController();
  #timer: NodeJS.Timeout | undefined;

  constructor(readonly timeout: number) {
    this.at = Date.now() + timeout;
    this.signal = this.#controller.signal;
    // A step may have a request in flight for each object of a release.
    setMaxListeners(0, this.signal);
    this.expired = new Promise((_, reject) => {
      this.#timer = setTimeout(() => {
        this.timedOut = true;
        this.#controller.abort(new Error(`timed out after ${ms(timeout)}`));
        this.#timer = setTimeout(() => reject(this.signal.reason), STOPPING_MS);
      }, timeout);
    });
    this.expired.catch(() => {});
  }

  abort(): void {
    this.#controller.abort(new Error('the worker had to stop the step'));
  }

  cancel(): void {
    clearTimeout(this.#timer);
  }
}

/** The deadlines of a stage's running attempts. Quick attempts share one, as making it costs as much as the attempt. */
export class Deadlines {
  readonly #running = new Set<Deadline>();
  #shared: Deadline | undefined;

  begin(timeout: number, isQuick: boolean): Deadline {
    const shared = isQuick ? this.#shared : undefined;
    const fits = shared?.timeout === timeout && shared.users > 0 && shared.at - Date.now() > timeout * (1 - SHARED_FOR);
    const deadline = fits ? shared : new Deadline(timeout);
    if (isQuick) this.#shared = deadline;
    deadline.users++;
    this.#running.add(deadline);
    return deadline;
  }

  end(deadline: Deadline): void {
    if (--deadline.users > 0) return;
    deadline.cancel();
    this.#running.delete(deadline);
  }

  abortAll(): void {
    for (const deadline of this.#running) deadline.abort();
  }
}
