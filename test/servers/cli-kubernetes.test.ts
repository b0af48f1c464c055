import { afterAll, beforeAll, expect, test } from 'vitest';
import { createCli } from '../support/cli.js';
import { startCluster } from '../support/cluster.js';

let cli;
let cluster;
let stack;
beforeAll(async () => {
  cluster = await startCluster({ controllers: ['namespace-controller'] });
  cli = createCli({ KUBECONFIG: cluster.kubeconfig });
  stack = await cli.dev();
});
afterAll(async () => {
  await cli?.close();
  await cluster?.stop();
});

const configMap = (name, data = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'default' },
  data,
});

test.concurrent('manifests from standard input are applied, compared, and freed of a finalizer', async () => {
  const input = (object) => ({ input: JSON.stringify(object) });
  const flags = ['--name', 'plain', '-f', '-'];
  const applied = await cli.run(['apply', ...flags, '--yes', '--no-wait'], input(configMap('one', { size: 'small' })));
  expect(applied).toMatchObject({ exitCode: 0, stdout: expect.stringContaining(cluster.server) });

  for (const env of [{}, { TEMPORAL_ADDRESS: stack.address }]) {
    const { all } = await cli.run(['plan', ...flags, '--diff'], { ...input(configMap('one', { size: 'large' })), env });
    expect(all).toMatch(/~ ConfigMap\/default\/one.*- +size: small.*\+ +size: large/s);
  }

  await cluster.setFinalizers(configMap('one'), ['coppice.test/hold']);
  const stuck = await cli.run(['destroy', 'plain', '--yes', '--attempts', '1', '--timeout', '5s']);
  expect(stuck.exitCode).toBe(3);
  const hint = stuck.stdout.match(/coppice (resume .* --remove-finalizer) NAME/)[1];
  expect((await cli.run([...hint.split(' '), 'coppice.test/hold'])).exitCode).toBe(0);
  expect(await cluster.exists(configMap('one'))).toBe(false);
});

test.concurrent('an inventory is exported in the form of kustomize, and imported from it', async () => {
  const file = cli.write('moved.json', configMap('moved'));
  expect((await cli.run(['apply', '--name', 'first', '-f', file, '--yes'])).exitCode).toBe(0);
  const inventory = await cli.run(['graph', 'first', '--format', 'kustomize']);
  expect((await cli.run(['forget', 'first', 'ConfigMap/default/moved'])).exitCode).toBe(0);

  const imported = await cli.json(['import', 'second', '-f', '-'], { input: inventory.stdout });
  expect(imported).toMatchObject({ exitCode: 0, json: { imported: ['ConfigMap/default/moved'] } });
  expect(await cli.json(['status', 'second'])).toMatchObject({ exitCode: 0, json: { installation: 'second' } });
  expect((await cli.run(['destroy', 'second', '--yes'])).exitCode).toBe(0);
  expect(await cluster.exists(configMap('moved'))).toBe(false);
});
