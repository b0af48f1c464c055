// The developer's own settings must not lead a test to their Temporal, store, receivers or cluster.
import { tmpdir } from 'node:os';
import { join } from 'node:path';

for (const name of Object.keys(process.env)) {
  if (/^(TEMPORAL_|COPPICE_(?!CACHE$))/.test(name)) delete process.env[name];
}
process.env.KUBECONFIG = join(tmpdir(), 'coppice-tests-have-no-kubeconfig');
process.env.TEMPORAL_CONFIG_FILE = join(tmpdir(), 'coppice-tests-have-no-temporal.toml');
// A grace period would hide a wrong deletion. The tests of retirement set their own, or take this away.
process.env.COPPICE_GRACE = '0';
