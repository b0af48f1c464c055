import { writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { withPostRenderer } from '../../../src/providers/helm/program/post-renderer.js';
import { planningAttempt, runHelm } from '../../../src/providers/helm/program/run.js';
import { builtInProviders } from '../../../src/providers/index.js';
import { chartText, helmFolder, writeFiles } from '../../helpers/helm.js';
import { temporaryFolder } from '../../helpers/processes.js';

afterEach(() => vi.unstubAllEnvs());

test.for([3, 4])('Helm %i runs a program in its own folder, with its arguments as text', async (major, context) => {
  vi.stubEnv('PATH', `${await helmFolder(major)}${delimiter}${process.env.PATH}`);
  const folder = temporaryFolder(context);
  const manifest = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\ndata:\n  a: old\n  b: other\n';
  const chart = writeFiles(join(folder, 'chart'), chartText('any', {}, { 'templates/all.yaml': manifest }));
  const name = join(writeFiles(join(folder, "it's here"), { edits: 's/other/beside/' }), 'edit');
  writeFileSync(name, '#!/bin/sh\nexec sed -f edits -e "s/old/$1/"\n', { mode: 0o700 });
  const attempt = planningAttempt();
  const output = await withPostRenderer({ name, args: ['new $HOME'] }, attempt, ({ args, env }) =>
    runHelm(attempt, { args: ['template', 'app', chart, ...args], env: { ...env, KUBECONFIG: join(folder, 'none') } }),
  );
  expect(output).toContain('a: new $HOME\n  b: beside');
});

test('a worker that runs no commands neither plans nor applies a release with a post-renderer', () => {
  const providers = new Map(builtInProviders({}).map((provider) => [provider.type, provider]));
  const release = { name: 'app', spec: { postRenderer: { name: 'mirror', args: [] } } };
  const refusal = /^app: a postRenderer is a program.*--allow-commands/;
  expect(() => providers.get('helm').open([release], {})).toThrow(refusal);
  expect(() => providers.get('helm-record').apply(release)).toThrow(refusal);
});
