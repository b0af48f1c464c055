import { vi } from 'vitest';

/** Runs `check` until it stops throwing. Unlike the global `expect.poll`, it works in concurrent tests. */
export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 90_000, interval: 300 });
