import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { type ChartMetadata, chartMetadata, unpackChart, type WantedChart } from '../../../formats/common/index.js';
import type { ExpandContext, FileBundle } from '../../../model/input/index.js';
import { hashOf } from '../../../support/index.js';
import { withScratchFolder } from '../../../support/processes/index.js';
import { planningAttempt, runHelm } from '../program/run.js';
import type { HelmItem, ReleaseFacts, ReleaseSpec } from '../schema.js';
import { passwordIn } from '../secrets.js';

export type ChartSource = Pick<HelmItem, 'chart' | 'repo' | 'version' | 'plainHttp' | 'chartFiles' | 'siblingCharts'>;

/** In a plan that may ask no server, a remote chart has only its `origin`. */
export interface Chart {
  files?: FileBundle;
  metadata?: ChartMetadata;
  origin?: string;
}

const PULLS_AT_ONCE = 4;
const EXACT_VERSION = /^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/;
// The address of an archive, or an OCI reference with a tag or a digest. Helm takes no version for these.
const NAMES_ONE_CHART = /^https?:|[@:][^/]*$/;

/** Gets the charts of one plan, each remote one once. */
export class Charts {
  readonly #remote = new Map<string, Promise<FileBundle>>();
  readonly #limit = pLimit(PULLS_AT_ONCE);
  readonly #recorded;

  constructor(private readonly context: ExpandContext) {
    const releases = [...context.recorded.values()].filter(({ type }) => type === 'helm');
    this.#recorded = new Map(releases.map((record) => [(record.facts as ReleaseFacts | undefined)?.origin, record]));
  }

  async get(source: ChartSource, item: string): Promise<Chart> {
    const { chart, repo, version, chartFiles } = source;
    if (chartFiles) return { files: chartFiles, metadata: chartMetadata(chartFiles) };
    if (!repo && !/^(oci|https?):\/\/.|^\w[\w.-]*\/\w[\w.-]*$/.test(chart)) {
      throw new Error(
        'a worker reads no local files. Send its content as chartFiles, as the command line and readInstallation ' +
          'do, or name its repository with repo',
      );
    }
    const origin = hashOf([repo, chart, version]);
    if (this.context.offline) return { origin };
    const earlier = (await this.context.earlierChart?.(origin, item)) ?? {};
    const key = `${origin} ${earlier.version}`;
    const files = this.#remote.get(key) ?? this.#fetch(source, origin, earlier);
    this.#remote.set(key, files);
    return { files: await files, metadata: chartMetadata(await files), origin };
  }

  /** A pinned chart that is stored already is not pulled again, so a repository that is down holds up no run. */
  async #fetch(source: ChartSource, origin: string, had: { version?: string; spec?: unknown }): Promise<FileBundle> {
    const { chartFiles } = (had.spec ?? {}) as Partial<ReleaseSpec>;
    if (chartFiles) return chartFiles;
    // A revision of store format 2 has only the version.
    const earlier = NAMES_ONE_CHART.test(source.chart) ? undefined : had.version;
    if (earlier && !EXACT_VERSION.test(source.version ?? '')) {
      return this.#limit(() => pull({ ...source, version: earlier }));
    }
    const pinned = EXACT_VERSION.test(source.version ?? '') || source.chart.includes('@sha256:');
    const record = pinned ? this.#recorded.get(origin) : undefined;
    const [stored] = record ? ((await this.context.specsOf([record])) as ReleaseSpec[]) : [];
    return stored?.origin === origin && stored.chartFiles ? stored.chartFiles : this.#limit(() => pull(source));
  }
}

export function pullArguments({ chart, repo, version, plainHttp }: ChartSource, folder: string): string[] {
  const inRegistry = repo?.startsWith('oci://');
  return [
    'pull',
    `--destination=${folder}`,
    ...(repo && !inRegistry ? [`--repo=${repo}`] : []),
    ...(version ? [`--version=${version}`] : []),
    ...(plainHttp ? ['--plain-http'] : []),
    '--',
    inRegistry ? `${repo?.replace(/\/$/, '')}/${chart}` : chart,
  ];
}

function pull(source: ChartSource): Promise<FileBundle> {
  return withScratchFolder({}, async (folder) => {
    const secrets = [source.repo, source.chart].flatMap((address) => passwordIn(address ?? '') ?? []);
    await runHelm(planningAttempt(), { args: pullArguments(source, folder), secrets });
    const [archive = ''] = await readdir(folder);
    return unpackChart(await readFile(join(folder, archive)));
  });
}

/** Where to find a chart that this one auto-installs: beside it, wherever that is. */
export function siblingOf(source: ChartSource, { name, version }: WantedChart): ChartSource {
  const { chart, repo, plainHttp, chartFiles, siblingCharts = {} } = source;
  if (chartFiles && Object.hasOwn(siblingCharts, name)) {
    return { chart: name, chartFiles: siblingCharts[name], siblingCharts };
  }
  if (chartFiles) throw new Error('there is no such chart beside it');
  if (repo) return { chart: name, repo, version, plainHttp };
  if (/^https?:/.test(chart)) throw new Error('a chart that is given by its address has no repository to look in');
  return { chart: chart.replace(/[^/]*$/, name), version, plainHttp };
}
