import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { startCluster } from '../test/helpers/cluster.js';
import { bytesUnder } from '../test/helpers/disk.js';
import { range, withStack } from './measure.js';

const [OBJECTS, BYTES_EACH, RUNS, MB] = [100, 50_000, 10, 1e6];

const manifestOf = (index) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: `map-${index}`, namespace: 'default' },
  data: { random: randomBytes(BYTES_EACH * 0.75).toString('base64') },
});

/** The stack keeps running, so its write-ahead logs count too. */
export async function disk() {
  const cluster = await startCluster({ controllers: [] });
  try {
    return await withStack({ KUBECONFIG: cluster.kubeconfig }, async (cli) => {
      const file = cli.write('maps.json', { apiVersion: 'v1', kind: 'List', items: range(OBJECTS).map(manifestOf) });
      const size = () => bytesUnder(cli.environment.COPPICE_HOME) / MB;
      await cli.apply(file, '--name', 'bench');
      const first = size();
      for (const _ of range(RUNS)) {
        const { json } = await cli.json(['apply', '-f', file, '--name', 'bench', '--yes']);
        assert.deepEqual([json.state, json.unchanged], ['succeeded', OBJECTS]);
      }
      const limit = { against: 'the limit', theirs: 10, target: 1, unit: 'MB' };
      return [
        { work: 'Disk that ten unchanged runs of a 5 MB input add', ours: size() - first, ...limit },
        { work: 'The whole home after the first run and those ten', ours: size(), ...limit },
      ];
    });
  } finally {
    await cluster.stop();
  }
}
