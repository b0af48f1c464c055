import { readJson } from './project.js';

/** Throws if a release has shipped this store format. Its fixtures prove what that release wrote, so they never change. */
export function refuseReleasedFormat(format) {
  const released = Object.keys(readJson('test/fixtures/released-surface.json').sha256);
  if (!released.some((file) => file.startsWith(`format-${format}/`))) return;
  throw new Error(`Format ${format} is released, and test/fixtures/format-${format} must not be recorded again.`);
}
