// Updates many installations at once on PostgreSQL, Redis and two workers, checks the outcome, and prints the rate.
// Usage: npm run build && node bench/installations.js [COUNT]
import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const count = Number(process.argv[2] ?? 200);
const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

// The set-up is the tests' own. It is TypeScript, which Node 20 cannot load.
const outfile = inProject(`dist/bench-${process.pid}.js`);
const contents = "export * from './topology.js'; export * from './many-installations.js';";
const stdin = { contents, resolveDir: inProject('test/support') };
await build({ stdin, outfile, bundle: true, platform: 'node', format: 'esm', packages: 'external' });
const { startTopology, updateMany } = await import(outfile).finally(() => rmSync(outfile));

const topology = await startTopology();
try {
  await Promise.all([topology.startWorker(), topology.startWorker()]);
  const { updated, notified } = await updateMany(topology, count);
  console.log(`${count} installations updated in ${updated.toFixed(1)} s: ${(count / updated).toFixed(1)} a second`);
  console.log(`The last notification arrived after ${notified.toFixed(1)} s`);
} finally {
  await topology.stop();
}
