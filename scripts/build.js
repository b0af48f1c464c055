// Installs what is missing, compiles src/ into dist/ and bundles the workflows, so that no worker runs webpack when it
// starts. A step whose input has not changed is skipped. Standard output stays empty, for `npm pack --json`.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { installDependencies } from './install.js';
import { hashFiles, inProject, readIfThere } from './project.js';

const TOOLS = ['scripts', 'package.json', 'package-lock.json', 'tsconfig.json'];
const STAMP = 'dist/.built-from.json';
const BUNDLE = 'dist/workflow-bundle.js';

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 20)) {
  console.error(`Coppice needs Node.js 20.20 or newer, and this is ${process.versions.node}.`);
  process.exit(1);
}

// npm prepares a git package with a second npm, which inherits --global and overwrites what the first is installing.
if (process.env._PACOTE_NO_PREPARE_ && process.env.npm_config_global === 'true') {
  console.error(
    'npm cannot build a global package from a git URL. Run: npm install --global "$(npm pack --silent <URL>)"',
  );
  process.exit(1);
}

installDependencies();

const last = JSON.parse(readIfThere(STAMP) ?? '{}');
const sources = hashFiles([...TOOLS, 'src']);
if (sources !== last.sources) {
  console.error('Building');
  const workflows = hashFiles([...TOOLS, 'src/workflows', 'src/model', 'src/worker/passed-through.ts']);
  const bundle = workflows === last.workflows ? readIfThere(BUNDLE) : undefined;
  rmSync(inProject('dist'), { recursive: true, force: true });
  compile();
  await (await import('./bundle-programs.js')).bundlePrograms();
  writeFileSync(inProject(BUNDLE), bundle ?? (await bundleWorkflows()));
  writeFileSync(inProject(STAMP), JSON.stringify({ sources, workflows }));
}

function compile() {
  const tsc = inProject('node_modules/typescript/bin/tsc');
  execFileSync(process.execPath, [tsc, '-p', inProject('.')], { stdio: ['ignore', 2, 2] });
}

async function bundleWorkflows() {
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const { bundleOptions } = await import('../dist/worker/passed-through.js');
  const { code } = await bundleWorkflowCode({ ...bundleOptions([]), logger: new DefaultLogger('WARN') });
  return code;
}
