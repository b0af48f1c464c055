// Compiles src/ into dist/ and bundles the workflows, so that no worker runs webpack when it starts.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

rmSync(inProject('dist'), { recursive: true, force: true });
execFileSync(process.execPath, [inProject('node_modules/typescript/bin/tsc'), '-p', inProject('.')], {
  stdio: 'inherit',
});
chmodSync(inProject('dist/cli/main.js'), 0o755);

const { code } = await bundleWorkflowCode({
  workflowsPath: inProject('dist/workflows/index.js'),
  payloadConverterPath: inProject('dist/workflows/payload-converter.js'),
  logger: new DefaultLogger('WARN'),
});
writeFileSync(inProject('dist/workflow-bundle.js'), code);
