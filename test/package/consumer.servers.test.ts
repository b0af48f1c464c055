import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { packageFile } from '../../src/support/package-file.js';
import { startTemporalServer } from '../../src/worker/embedded/temporal-server.js';
import { examplesIn } from '../helpers/doc-examples.js';
import { isolatedEnvironment } from '../helpers/embedded-stack.js';
import { installInto, packInto } from '../helpers/package.js';
import { temporaryFolder } from '../helpers/processes.js';

const { dependencies, devDependencies } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8'));
const pinned = (name) => `${name}@${dependencies[name] ?? devDependencies[name]}`;

// Each of these must be an error, or the package's types say nothing.
const MISUSE = `
  import { connect } from 'coppice';
  import { defineProvider } from 'coppice/worker';
  import { z } from 'zod';
  const run = await (await connect()).currentRun('shop');
  // @ts-expect-error
  await run.signal('retry');
  defineProvider({
    type: 'bucket',
    schema: z.object({ name: z.string() }),
    // @ts-expect-error
    apply: async ({ spec }) => void spec.size,
    // @ts-expect-error
    delete: async () => true,
  });`;

test("a TypeScript project installs the package, type-checks the docs' examples, and resumes a stuck deletion", {
  timeout: 600_000,
}, async (context) => {
  const project = temporaryFolder(context);
  const others = ['zod', 'typescript', '@types/node', 'standardwebhooks'].map(pinned);
  await installInto(project, await packInto(temporaryFolder(context)), ...others);
  const examples = [
    ...examplesIn('api.md', 'ts'),
    ...['notifications.md', 'tenants.md'].flatMap((page) => examplesIn(page, 'ts')),
    MISUSE,
  ];
  for (const [index, code] of examples.entries()) writeFileSync(join(project, `example-${index}.ts`), code);
  const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', types: ['node'], skipLibCheck: true };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  await execa(join(project, 'node_modules/.bin/tsc'), { cwd: project });

  const server = await startTemporalServer();
  context.onTestFinished(server.stop);
  const env = {
    ...isolatedEnvironment(project),
    TEMPORAL_ADDRESS: server.address,
    COPPICE_HOME: join(project, 'home'),
  };
  const { stdout } = await execa(process.execPath, ['example-0.js'], { cwd: project, env, extendEnv: false });
  expect(`${stdout}\n`).toBe(examplesIn('api.md', 'text')[0]);
});

test('the package with only the client installs under 60 MB, has types, and reads a file', async (context) => {
  const [built, project] = [temporaryFolder(context), temporaryFolder(context)];
  await execa(process.execPath, [packageFile('scripts/client-package.js'), built]);
  await installInto(project, '--install-links', join(built, 'coppice-client'));
  const files = readdirSync(join(project, 'node_modules'), { recursive: true, withFileTypes: true });
  const sizes = files
    .filter((file) => file.isFile())
    .map(({ parentPath, name }) => statSync(join(parentPath, name)).size);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(60e6);

  const code = `
    import { connect, readInstallation } from 'coppice-client';
    // @ts-expect-error
    export const misuse = async () => (await connect()).destroy('shop', { atempts: 1 });
    const { installation } = await readInstallation([${JSON.stringify(packageFile('examples/tenant-service/tenant.yaml'))}]);
    console.log(installation.name);`;
  writeFileSync(join(project, 'main.ts'), code);
  const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', types: ['node'], skipLibCheck: true };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  await execa(packageFile('node_modules/.bin/tsc'), { cwd: project });
  expect((await execa(process.execPath, ['main.js'], { cwd: project })).stdout).toBe('acme');
});
