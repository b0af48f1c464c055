// Each command and client call once, on a small and on a large input, to show which of them grows worst.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { connect } from '../src/client/index.js';
import { readInstallation } from '../src/formats/index.js';
import { chartText } from '../test/helpers/helm.js';
import { withFarCluster } from './far-cluster.js';
import { coldCommandLine, range, seconds } from './measure.js';

const [SMALL, LARGE] = [2, 200];
const KEY = Buffer.alloc(32, 'bench').toString('base64');

/** Five objects for each of `count` services. */
const objectsOf = (count, prefix, edition) =>
  range(count).flatMap((index) => {
    const name = `${prefix}-${index}`;
    const [metadata, labels] = [{ name, namespace: 'ours' }, { app: name }];
    const envFrom = [{ configMapRef: { name } }, { secretRef: { name } }];
    const pod = { serviceAccountName: name, containers: [{ name: 'app', image: `app:${edition}`, envFrom }] };
    const spec = { replicas: 0, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
    return [
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
      { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { edition: `${edition}` } },
      { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { password: `password-of-${name}-${edition}` } },
      { apiVersion: 'v1', kind: 'Service', metadata, spec: { clusterIP: 'None', selector: labels } },
      { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec },
    ];
  });

const yamlOf = (documents) => documents.map((each) => dump(each, { noRefs: true })).join('---\n');

function writeInputs(cli, count) {
  for (const edition of [1, 2]) cli.write(`${edition}.yaml`, yamlOf(objectsOf(count, 'plain', edition)));
  cli.write('kustomize/all.yaml', yamlOf(objectsOf(count, 'built', 1)));
  cli.write('kustomize/kustomization.yaml', { resources: ['all.yaml'], namePrefix: 'k-' });
  for (const [name, text] of Object.entries(chartText())) cli.write(`chart/${name}`, text);
  cli.write('values.json', { objects: objectsOf(count, 'imported', 1) });
  const releases = range(Math.ceil(count / 10)).map((index) => ({
    name: `release-${index}`,
    namespace: 'ours',
    chart: './chart',
    values: [{ objects: objectsOf(Math.min(count, 10), `release-${index}`, 1) }],
  }));
  cli.write('helmfile.yaml', yamlOf([{ releases }]));
  const deployItems = range(count).map((index) => ({
    name: `item-${index}`,
    type: 'landscaper.gardener.cloud/kubernetes-manifest',
    config: {
      apiVersion: 'manifest.deployer.landscaper.gardener.cloud/v1alpha2',
      kind: 'ProviderConfiguration',
      manifests: objectsOf(1, `item-${index}`, 1).map((manifest) => ({ policy: 'manage', manifest })),
    },
  }));
  const type = { apiVersion: 'landscaper.gardener.cloud/v1alpha1', kind: 'Execution' };
  cli.write('execution.yaml', yamlOf([{ ...type, metadata: { name: 'landscape' }, spec: { deployItems } }]));
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const claim = (index) => ({ metadata: { name: `data-${index}`, namespace: 'ours' }, spec });
  const claims = range(count).map((index) => ({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claim(index) }));
  cli.write('claims.yaml', yamlOf(claims));
  cli.write('no-claims.yaml', { name: 'data', items: [] });
}

const GO = '--yes --allow-mass-deletion';

/** In this order. A line without a name only prepares the next. */
const COMMANDS = [
  ['`plan` of an install', 'plan -f 1.yaml --name app'],
  ['`apply` of an install', `apply -f 1.yaml --name app ${GO}`],
  ['`plan` of an update', 'plan -f 2.yaml --name app'],
  ['`plan --diff`', 'plan -f 2.yaml --name app --diff'],
  ['`plan --from`', 'plan -f 2.yaml --from 1.yaml'],
  ['`apply` of an update', `apply -f 2.yaml --name app ${GO}`],
  ['`drift`', 'drift app'],
  ['`why`', 'why app Secret/ours/plain-1'],
  ...['status', 'history', 'graph', 'outputs', 'revisions'].map((name) => [`\`${name}\``, `${name} app`]),
  ['`revisions --diff`', 'revisions app --diff 1'],
  ['`list`', 'list'],
  ['`rollback`', `rollback app ${GO}`],
  ['`plan --destroy`', 'plan --destroy app'],
  ['`forget`', 'forget app Service/ours/plain-0'],
  ['`destroy`', 'destroy app --yes'],
  ['`import --helm`', 'import imported --helm ours/imported'],
  ['`plan` of a kustomization', 'plan -k kustomize --name built'],
  ['`plan` of a helmfile', 'plan -f helmfile.yaml --name releases'],
  ['`plan` of a Landscaper Execution', 'plan -f execution.yaml'],
  [undefined, `apply -f claims.yaml --name data ${GO}`],
  ['`apply` that retires a fifth as many claims', `apply -f no-claims.yaml ${GO}`],
  ['`expire --now` of those', 'expire data --now --yes'],
];

const IN_CLUSTER = [
  ['`apply` of an install', `apply -f 1.yaml --name app ${GO}`],
  ['`plan` of an update', 'plan -f 2.yaml --name app'],
  ['`status`', 'status app'],
  ['`destroy`', 'destroy app --yes'],
];

const CALLS = {
  start: async (client, source) => (await client.start(source)).wait(),
  plan: (client, source) => client.plan(source),
  planDestroy: (client) => client.planDestroy('called'),
  drift: (client) => client.drift('called'),
  why: (client) => client.why('called', 'Secret/ours/k-built-1'),
  graph: (client) => client.graph('called'),
  status: (client) => client.status('called'),
  destroy: async (client) => (await client.destroy('called')).wait(),
};

async function timeCommands(cli, commands, suffix = '') {
  const times = [];
  for (const [name, line] of commands) {
    const time = await seconds(async () => {
      const { exitCode, all } = await cli.run(line.split(' '));
      assert.equal(exitCode, 0, `${line}: ${all}`);
    });
    if (name) times.push([name + suffix, time]);
  }
  return times;
}

async function timeCalls(cli) {
  const client = await connect({ address: cli.stack.address, encryptionKey: KEY });
  const source = await readInstallation([], { kustomize: [join(cli.folder, 'kustomize')], name: 'called' });
  const times = [];
  for (const [name, call] of Object.entries(CALLS)) {
    const time = await seconds(async () =>
      assert.equal((await call(client, source)).state ?? 'succeeded', 'succeeded'),
    );
    times.push([`The client's \`${name}\``, time]);
  }
  await client.close();
  return times;
}

const controllers = ['garbage-collector', 'deployment', 'replicaset', 'persistentvolumeclaim-protection'];

const nearby = (count) =>
  withFarCluster({ delayMs: 0, controllers, env: { COPPICE_ENCRYPTION_KEY: KEY } }, async ({ cli, helm }) => {
    writeInputs(cli, count);
    await helm('install', 'imported', './chart', '-f', 'values.json', '--namespace=ours');
    return [...(await timeCommands(cli, COMMANDS)), ...(await timeCalls(cli))];
  });

const farAway = (count) =>
  withFarCluster({ delayMs: 50, controllers }, async ({ cli: { environment } }) => {
    const cli = coldCommandLine({ KUBECONFIG: environment.KUBECONFIG, COPPICE_STATE_NAMESPACE: 'theirs' });
    writeInputs(cli, count);
    return timeCommands(cli, IN_CLUSTER, ', with the store in a cluster 50 ms away').finally(cli.close);
  });

export async function everyCommand() {
  process.env.HELMFILE_UPGRADE_NOTICE_DISABLED = '1';
  const timeAll = async (count) => [...(await nearby(count)), ...(await farAway(count))];
  const [small, large] = [await timeAll(SMALL), await timeAll(LARGE)];
  return large.map(([work, ours], index) => ({
    work: `${work}, for ${LARGE * 5} objects`,
    ours,
    against: `For ${SMALL * 5}`,
    theirs: small[index][1],
  }));
}
