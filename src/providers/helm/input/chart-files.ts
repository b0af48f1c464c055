// What can be told of a chart without rendering it.

import { unpackChart } from '../../../formats/common/index.js';
import { cached } from '../../../model/core/index.js';
import type { FileBundle } from '../../../model/input/index.js';
import type { ReleaseSpec } from '../schema.js';

const PACKED_SUBCHART = /^(charts\/[^/]+\/)*charts\/[^/]+\.tgz$/;

const unpackedCharts = new WeakMap<FileBundle, Promise<FileBundle>>();

/** Returns the chart's files with each packed subchart replaced by its folder. */
export const unpacked = (files: FileBundle): Promise<FileBundle> => cached(unpackedCharts, files, () => unpack(files));

async function unpack(files: FileBundle): Promise<FileBundle> {
  const entries = Object.entries(files).map(async ([path, file]) => {
    if (!PACKED_SUBCHART.test(path)) return [[path, file] as const];
    const inner = await unpack(await unpackChart(Buffer.from(file.base64, 'base64')));
    return Object.entries(inner).map(([name, each]) => [`${path.replace(/\.tgz$/, '')}/${name}`, each] as const);
  });
  return Object.fromEntries((await Promise.all(entries)).flat());
}

const LOOKS = /\blookup\b|\bCapabilities\b/;

const lookingCharts = new WeakMap<FileBundle, Promise<boolean>>();

async function hasLookingFile(chart: FileBundle): Promise<boolean> {
  const files = Object.entries(await unpacked(chart)).filter(([path]) => !/\.md$|(^|\/)crds\//.test(path));
  return files.some(([, { base64 }]) => LOOKS.test(Buffer.from(base64, 'base64').toString()));
}

/** Whether a rendering may depend on what is in the cluster. With `tpl`, any file or value can be a template. */
export const looksAtCluster = async ({ chartFiles = {}, values }: ReleaseSpec): Promise<boolean> =>
  LOOKS.test(JSON.stringify(values)) || cached(lookingCharts, chartFiles, () => hasLookingFile(chartFiles));
