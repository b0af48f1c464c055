import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { execa } from 'execa';
import { startCluster } from '../test/helpers/cluster.js';
import { helmEnvironment, helmFolder } from '../test/helpers/helm.js';
import { startTcpProxy } from '../test/helpers/tcp-proxy.js';
import { pathIn } from './config-maps.js';
import { ROUNDS, seconds, sideBySide, withStack } from './measure.js';

const TEMPLATE = `{{- range $index := until (int .Values.count) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ $index }}
data:
  edition: {{ $.Values.edition | quote }}
{{- end }}
`;

/** Runs `work` with one chart of ConfigMaps, and a cluster that is `delayMs` away. */
async function withChart(delayMs, work) {
  const cluster = await startCluster({ controllers: ['garbage-collector'] });
  const proxy = Object.assign(await startTcpProxy(cluster.server), { delayMs });
  try {
    for (const name of ['ours', 'theirs'])
      await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    const kubeconfig = `${cluster.kubeconfig}-far`;
    const text = readFileSync(cluster.kubeconfig, 'utf8');
    writeFileSync(kubeconfig, text.replaceAll(cluster.server, new URL(proxy.url).origin));
    return await withStack(helmEnvironment({ ...cluster, kubeconfig }), async (cli) => {
      cli.write('chart/Chart.yaml', 'apiVersion: v2\nname: many\nversion: 1.0.0\n');
      cli.write('chart/templates/all.yaml', TEMPLATE);
      return work(await sidesOf(cluster, cli));
    });
  } finally {
    proxy.stop();
    await cluster.stop();
  }
}

/** Each side takes the chart's values, or none to uninstall. It returns its time, and checks the cluster afterwards. */
async function sidesOf(cluster, cli) {
  const program = `${await helmFolder(4)}/helm`;
  const checked = (namespace, side) => async (values?) => {
    const time = await side(values);
    const { items } = (await cluster.request('GET', pathIn(namespace))).body;
    const editions = items.filter(({ metadata }) => metadata.name.startsWith('app-')).map(({ data }) => data.edition);
    assert.deepEqual(editions, Array(values?.count ?? 0).fill(values?.edition));
    return time;
  };
  const ours = checked('ours', (values) => {
    const items = values ? [{ name: 'app', helm: { chart: './chart', namespace: 'ours', values } }] : [];
    return cli.apply(cli.write('items.json', { name: 'bench', items }));
  });
  const theirs = checked('theirs', (values) => {
    const args = values
      ? ['upgrade', '--install', 'app', './chart', '-f', cli.write('values.json', values)]
      : ['uninstall', 'app'];
    const wait = values?.edition === 'first' ? [] : ['--wait'];
    const options = { cwd: cli.folder, env: cli.environment, extendEnv: false };
    return seconds(() => execa(program, [...args, ...wait, '--namespace=theirs'], options));
  });
  return { ours, theirs };
}

/** Installs, upgrades and uninstalls a chart beside Helm. `targets` has one ratio for each of the three. */
export const besideHelm = (count, delayMs, targets) => () =>
  withChart(delayMs, async ({ ours, theirs }) => {
    const steps = [
      { verb: 'Install', against: 'helm install', values: { count, edition: 'first' } },
      { verb: 'Upgrade', against: 'helm upgrade --wait', values: { count, edition: 'second' } },
      { verb: 'Uninstall', against: 'helm uninstall --wait' },
    ];
    const times = await sideBySide(
      steps.flatMap(({ values }) => [() => ours(values), () => theirs(values)]),
      Math.min(ROUNDS, 3),
    );
    return steps.map(({ verb, against }, index) => ({
      work: `${verb} a chart of ${count} objects${delayMs > 0 ? `, at a round trip of ${delayMs} ms` : ''}`,
      ours: times[2 * index],
      against,
      theirs: times[2 * index + 1],
      target: targets[index],
    }));
  });

/** Five times the objects may take five times as long, and a fifth more. */
export const largeChart = () =>
  withChart(0, async ({ ours }) => {
    const [small, , large] = await sideBySide(
      [2000, 10_000].flatMap((count) => [() => ours({ count, edition: 'first' }), () => ours()]),
      1,
    );
    return [
      { work: 'Install a chart of 10000 objects', ours: large, against: 'One of 2000', theirs: small, target: 6 },
    ];
  });
