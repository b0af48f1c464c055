import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const setupFiles = ['test/support/own-settings.ts', 'test/support/clean-up.ts'];

export default defineConfig({
  test: {
    // A test file keeps several servers busy, but also waits a lot: two at a time suit two cores.
    maxWorkers: Math.max(2, Math.floor(availableParallelism() / 2)),
    projects: [
      { test: { name: 'quick', include: ['test/quick/**/*.test.ts'], setupFiles, testTimeout: 30_000 } },
      {
        test: {
          name: 'servers',
          include: ['test/servers/**/*.test.ts'],
          globalSetup: 'test/support/install-programs.ts',
          setupFiles,
          testTimeout: 180_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 60_000, interval: 100 } },
        },
      },
    ],
  },
});
