import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { freePort, packageFile } from '../../src/support/index.js';
import { startTemporalServer } from '../../src/worker/embedded/temporal-server.js';
import { createCli } from '../helpers/cli.js';
import { startCluster } from '../helpers/cluster.js';
import { configMap, helm, helmEnvironment, namespace } from '../helpers/helm.js';
import { startPostgres } from '../helpers/postgres.js';

const CHART = packageFile('charts/coppice-worker');
const set = (values) => Object.entries(values).flatMap((entry) => ['--set', entry.join('=')]);

describe("the worker's chart", () => {
  const cli = createCli();
  let [cluster, postgres, temporal] = [];
  let secrets;
  let values;
  let pod;

  beforeAll(async () => {
    const starting = [startCluster({ controllers: [] }), startPostgres(), startTemporalServer()];
    [cluster, postgres, temporal] = await Promise.all(starting);
    Object.assign(process.env, helmEnvironment(cluster));
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await cluster.apply({ ...namespace('workers'), metadata: { name: 'workers', labels } });
    for (const name of ['tenant', 'other']) await cluster.apply(namespace(name));
    secrets = { COPPICE_DATABASE_URL: await postgres.newDatabase() };
    values = {
      'image.repository': 'registry.example/coppice',
      'temporal.address': temporal.address,
      'temporal.taskQueue': 'tenant',
      existingSecret: 'settings',
      'rbac.clusterRole': 'cluster-admin',
      'rbac.namespaces': '{tenant}',
    };
    await helm('install', 'coppice', CHART, '--namespace', 'workers', ...set(values));
    const metadata = { name: 'coppice', namespace: 'workers' };
    pod = (await cluster.get({ apiVersion: 'apps/v1', kind: 'Deployment', metadata })).spec.template.spec;
  });
  afterAll(async () => {
    await cli.close();
    await Promise.all([cluster?.stop(), postgres?.stop(), temporal?.stop()]);
  });

  it('passes the linter with every option on, and says which value is missing', async () => {
    const all = { ...values, 'rbac.clusterWide': true, 'metrics.serviceMonitor.enabled': true, allowCommands: true };
    await helm('lint', '--strict', CHART, ...set(all));
    expect(await helm('template', CHART, ...set(all))).toContain('kind: ServiceMonitor');
    await expect(helm('template', CHART, ...set({ ...values, existingSecret: '' }))).rejects.toThrow('existingSecret');
  });

  it('replaces all workers together, has a disruption budget, and mounts a kubeconfig', async () => {
    const own = (apiVersion, kind, name) => cluster.get({ apiVersion, kind, metadata: { name, namespace: 'workers' } });
    await helm('install', 'hub', CHART, '-n', 'workers', ...set({ ...values, 'kubeconfig.existingSecret': 'spokes' }));
    expect((await own('policy/v1', 'PodDisruptionBudget', 'hub')).spec.maxUnavailable).toBe(1);
    const { strategy, template } = (await own('apps/v1', 'Deployment', 'hub')).spec;
    expect(strategy).toEqual({ type: 'Recreate' });
    const [{ env, volumeMounts }] = template.spec.containers;
    const volume = template.spec.volumes.find(({ secret }) => secret?.secretName === 'spokes');
    const { mountPath } = volumeMounts.find(({ name }) => name === volume.name);
    expect(env).toContainEqual({ name: 'KUBECONFIG', value: `${mountPath}/config` });
  });

  it.for(['allowCommands', 'rbac.clusterWide', 'allowComands'])('refuses the text "false" for %s', async (name) => {
    const rendering = helm('template', CHART, ...set(values), '--set-string', `${name}=false`);
    await expect(rendering).rejects.toThrow(new RegExp(`schema.*${name.split('.').at(-1)}`, 's'));
  });

  it('has a Pod that the restricted Pod Security Standard admits', async () => {
    const create = (spec) =>
      cluster.request('POST', '/api/v1/namespaces/workers/pods', { metadata: { name: 'a' }, spec });
    expect((await create({ ...pod, securityContext: {} })).code).toBe(403);
    expect((await create(pod)).code).toBe(201);
  });

  it("runs a worker that answers the probes and, with its account's token, deploys only where it may", async () => {
    const account = `/api/v1/namespaces/workers/serviceaccounts/${pod.serviceAccountName}`;
    const { token } = (await cluster.request('POST', `${account}/token`, { spec: {} })).body.status;
    const kubeconfig = join(cli.folder, 'account');
    writeFileSync(kubeconfig, JSON.stringify({ ...cluster.config, users: [{ name: 'admin', user: { token } }] }));

    const [container] = pod.containers;
    const env = Object.fromEntries(
      container.env.map(({ name, value, valueFrom }) => [name, value ?? secrets[valueFrom.secretKeyRef.key]]),
    );
    expect(env.COPPICE_MONITOR_ADDRESS).toBe(`0.0.0.0:${container.ports[0].containerPort}`);
    const monitor = `127.0.0.1:${await freePort()}`;
    const own = { HOME: cli.folder, KUBECONFIG: kubeconfig, COPPICE_MONITOR_ADDRESS: monitor };
    await cli.start(container.args, { env: { ...env, ...own } }).sees('The worker is ready');
    for (const { httpGet } of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
      await expect.poll(async () => (await fetch(`http://${monitor}${httpGet.path}`)).status).toBe(200);
    }

    const client = { env: { TEMPORAL_ADDRESS: temporal.address, COPPICE_TASK_QUEUE: 'tenant' } };
    const apply = (object) =>
      cli.json(['apply', '--yes', '--attempts', '1', '--name', 'shop', '-f', cli.write('shop.json', object)], client);
    expect((await apply(configMap('tenant', 'a'))).json).toMatchObject({ state: 'succeeded' });
    expect((await apply(configMap('tenant', 'b'))).json).toMatchObject({ deleted: ['ConfigMap/tenant/a'] });
    expect(JSON.stringify((await apply(configMap('other', 'c'))).json)).toContain('forbidden');
    const objects = [configMap('tenant', 'a'), configMap('tenant', 'b'), configMap('other', 'c')];
    expect(await Promise.all(objects.map(cluster.exists))).toEqual([false, true, false]);
    expect(await (await fetch(`http://${monitor}/metrics`)).text()).toContain('coppice_runs_ended_total');
  });
});
