import assert from 'node:assert/strict';
import { pathIn } from './config-maps.js';
import { withFarCluster } from './far-cluster.js';
import { peakMebibytes, ROUNDS, sideBySide } from './measure.js';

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
const withChart = (delayMs, work) =>
  withFarCluster({ delayMs }, (place) => {
    place.cli.write('chart/Chart.yaml', 'apiVersion: v2\nname: many\nversion: 1.0.0\n');
    place.cli.write('chart/templates/all.yaml', TEMPLATE);
    return work({ ...sidesOf(place), cli: place.cli });
  });

/** Each side takes the chart's values, or none to uninstall. It returns its time, and checks the cluster afterwards. */
function sidesOf({ cluster, cli, helm }) {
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
    return helm(...args, ...wait, '--namespace=theirs');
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

/** Five times the objects may take five times as long and as much memory, and a fifth more. */
export const largeChart = () =>
  withChart(0, async ({ ours, cli }) => {
    async function cycle(count) {
      const install = await ours({ count, edition: 'first' });
      return { install, uninstall: await ours(), memory: peakMebibytes(cli.stack.child.pid) };
    }
    const [small, large] = [await cycle(2000), await cycle(10_000)];
    const row = (work, field) => ({
      work,
      ours: large[field],
      against: 'One of 2000',
      theirs: small[field],
      target: 6,
    });
    return [
      row('Install a chart of 10000 objects', 'install'),
      row('Uninstall it', 'uninstall'),
      { ...row("The worker's peak memory meanwhile", 'memory'), unit: 'MiB' },
    ];
  });
