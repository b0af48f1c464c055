import type { CallOptions } from './api.js';

/** Options for calls that race each other. `abort` ends those that are still pending, as the caller's signal does. */
export function forPending({ signal }: CallOptions): { options: Required<CallOptions>; abort(): void } {
  const own = new AbortController();
  return { options: { signal: signal ? AbortSignal.any([signal, own.signal]) : own.signal }, abort: () => own.abort() };
}
