import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import * as z from 'zod';
import type { FileBundle } from '../../model/input/index.js';
import { parseYaml } from '../../support/yaml/index.js';

/** Helm's own limit on an unpacked chart. */
const UNPACKED_LIMIT_BYTES = 100 * 2 ** 20;

const AUTO_INSTALL = 'catalog.cattle.io/auto-install';

const metadataSchema = z.object({
  name: z.string().min(1),
  version: z.string().min(1),
  annotations: z.record(z.string(), z.string().catch('')).catch({}),
});

export type ChartMetadata = z.infer<typeof metadataSchema>;

export function chartMetadata(files: FileBundle): ChartMetadata {
  const file = files['Chart.yaml'];
  if (!file) throw new Error('it has no Chart.yaml');
  // Every scalar stays text, so that version 1.10 is not read as the number 1.1.
  const [document] = parseYaml(Buffer.from(file.base64, 'base64').toString(), 'text').documents;
  const metadata = metadataSchema.safeParse(document);
  if (!metadata.success) throw new Error('its Chart.yaml needs a name and a version');
  return metadata.data;
}

/** The entries of an annotation that is a comma-separated list. */
export const listedIn = (chart: ChartMetadata, annotation: string): string[] =>
  (chart.annotations[annotation] ?? '')
    .split(',')
    .map((entry) => entry.trim())
    .filter(Boolean);

export interface WantedChart {
  name: string;
  /** Undefined for the newest version. */
  version?: string;
}

/** The charts that this one asks to have installed first, from a list of `name[=version]`. */
export function wantedCharts(chart: ChartMetadata): WantedChart[] {
  return listedIn(chart, AUTO_INSTALL).map((entry) => {
    const [, name, version] = /^(\w[\w.-]*)(?:\s*=\s*([\w.+-]*))?$/.exec(entry) ?? [];
    if (!name) throw new Error(`its ${AUTO_INSTALL} has "${entry}", where name=version or name=match is expected`);
    if (version === undefined || /^latest$/i.test(version)) return { name };
    return { name, version: /^(match|matching|)$/i.test(version) ? chart.version : version };
  });
}

/** Returns the files of a packaged chart. Unlike the archive's bytes, they do not change when it is packaged again. */
export async function unpackChart(archive: Buffer): Promise<FileBundle> {
  const { Parser } = await import('tar');
  const files: FileBundle = {};
  let bytes = 0;
  const parser = new Parser({ strict: true });
  parser.on('entry', (entry) => {
    bytes += entry.size;
    if (bytes > UNPACKED_LIMIT_BYTES) return parser.abort(new Error('it unpacks to more than 100 MiB'));
    const name = entry.path.replace(/^(\.\/)?[^/]*\//, '');
    // Helm would apply .helmignore to the unpacked folder, which it does not do to an archive.
    if (entry.type !== 'File' || name === '.helmignore') return entry.resume();
    const chunks: Buffer[] = [];
    entry.on('data', (chunk: Buffer) => chunks.push(chunk));
    entry.on('end', () => {
      files[name] = { base64: Buffer.concat(chunks).toString('base64') };
    });
  });
  await pipeline(Readable.from(archive), parser);
  return files;
}
