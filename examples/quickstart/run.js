// What `npm start` runs: two applies against an embedded stack of their own, which is thrown away afterwards.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const project = fileURLToPath(new URL('../..', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'coppice-quickstart-'));
const journal = join(folder, 'journal');

// Settings for a real Temporal, store or webhook must not reach an example.
const inherited = Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|COPPICE_(?!CACHE$))/.test(name));
const env = { ...Object.fromEntries(inherited), COPPICE_HOME: join(folder, 'home'), JOURNAL: journal };

function coppice(...args) {
  console.log(`\n$ coppice ${args.join(' ')}`);
  const options = { cwd: project, env, stdio: 'inherit' };
  const { status } = spawnSync(process.execPath, ['dist/cli/main.js', ...args], options);
  if (status === 0) return;
  console.error(`The example failed. Its files are in ${folder}.`);
  process.exit(status ?? 1);
}

coppice('apply', '--yes', '-f', 'examples/quickstart/before.yaml');
coppice('apply', '--yes', '-f', 'examples/quickstart/after.yaml');
console.log(`\nWhat the services saw:\n${readFileSync(journal, 'utf8').replace(/^(?=.)/gm, '  ')}`);
rmSync(folder, { recursive: true, maxRetries: 3 });
