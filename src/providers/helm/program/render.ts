// Helm only renders. Under its memory driver it reads and writes no record and no object, and takes the release's
// history from a file. It still asks the cluster for its kinds, and answers `lookup`.

import { join } from 'node:path';
import { jsonAsYaml } from '../../../model/core/index.js';
import { bundleOf, type FileBundle } from '../../../model/input/index.js';
import { type Attempt, withScratchFolder } from '../../../support/processes/index.js';
import type { Content } from '../record/history.js';
import type { Site } from '../record/site.js';
import type { ReleaseSpec } from '../schema.js';
import { secretValues } from '../secrets.js';
import { runHelmFor } from './lookup-gate.js';
import { type HelmAddition, withPostRenderer } from './post-renderer.js';

/** The name that the kubeconfig library gives to a Pod's own service account. No file has it. */
const IN_CLUSTER = 'inClusterContext';

const placeFlags = ({ spec, connection }: Site): string[] => [
  `--namespace=${spec.namespace}`,
  ...(connection.context === IN_CLUSTER ? [] : [`--kube-context=${connection.context}`]),
];

function runOnChart(
  site: Site<ReleaseSpec>,
  attempt: Attempt,
  files: FileBundle,
  { args, env }: HelmAddition,
  history: object[] = [],
): Promise<string> {
  const { release, values, setIntegers = {} } = site.spec;
  const integers = Object.entries(setIntegers).map(([name, value]) => `--set=${name}=${value}`);
  const inFolder = Object.fromEntries(Object.entries(files).map(([path, file]) => [`chart/${path}`, file]));
  return withScratchFolder({ ...inFolder, ...bundleOf({ 'history.json': JSON.stringify(history) }) }, (folder) =>
    runHelmFor(site, attempt, {
      args: [...args, ...placeFlags(site), '--values=-', ...integers, '--', release, join(folder, 'chart')],
      env: { ...env, HELM_DRIVER: 'memory', HELM_MEMORY_DRIVER_DATA: join(folder, 'history.json') },
      input: jsonAsYaml(values),
      secrets: secretValues(values),
    }),
  );
}

/** Returns the record that Helm would write for an install or, given the newest revision's number, for an upgrade. */
export async function renderRelease(
  site: Site<ReleaseSpec>,
  attempt: Attempt,
  upgrades: number | undefined,
): Promise<Content> {
  const { release: name, namespace, chartFiles = {} } = site.spec;
  const chart = { metadata: { name, version: '0.0.0' } };
  const deployed = { name, namespace, version: upgrades, info: { status: 'deployed' }, chart, apply_method: 'ssa' };
  const args = ['upgrade', '--install', '--dry-run=server', '--output=json', '--reset-values', '--skip-crds'];
  const output = await withPostRenderer(site.spec.postRenderer, attempt, (added) =>
    runOnChart(
      site,
      attempt,
      chartFiles,
      { ...added, args: [...args, ...added.args] },
      upgrades === undefined ? [] : [deployed],
    ),
  );
  let content: Content;
  try {
    content = JSON.parse(output);
  } catch {
    // The parser's message would quote the output, which has the values in it.
    throw new Error('helm upgrade did not print the release as JSON');
  }
  // Helm never reads crds/ from a record, and those files are often most of its size.
  const files = content.chart.files?.filter((file) => !file.name.startsWith('crds/'));
  return { ...content, chart: { ...content.chart, files } };
}

/** Returns the `crds/` files of a chart that has no templates, and of the subcharts that its values switch on. */
export async function renderCrds(site: Site<ReleaseSpec>, attempt: Attempt, files: FileBundle): Promise<string> {
  const { gitVersion } = await site.connection.transport.request<{ gitVersion: string }>({
    path: '/version',
    signal: attempt.signal,
  });
  return runOnChart(site, attempt, files, { args: ['template', '--include-crds', `--kube-version=${gitVersion}`] });
}
