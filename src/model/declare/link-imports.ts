import {
  cached,
  formatPath,
  groupBy,
  type ImportSource,
  type Json,
  type JsonPath,
  type Problem,
} from '../core/index.js';
import { type FlatInstallation, importsUsedIn, subjectOf } from '../input/index.js';
import type { Declared } from './declared.js';

/** The things of one item whose outputs have this path in them. */
const exportersAmong = (things: Declared[], path: JsonPath): Declared[] =>
  things.filter(({ thing: { outputAt = [] } }) => outputAt.every((step, index) => `${path[index]}` === `${step}`));

/** Resolves each import to the thing that exports its value. Also sets footprints, which include those exporters. */
export function linkImports(
  things: Map<string, Declared>,
  members: Map<string, Declared[]>,
  moves: ReadonlyMap<string, string>,
  problems: Problem[],
  hashOf: (value: unknown) => string,
): void {
  const formerKeys = new Map([...moves].map(([from, to]) => [to, from]));
  const found = new Map<string, Declared[]>();
  const exportersOf = (item: string, path: JsonPath): Declared[] =>
    cached(found, JSON.stringify([item, path]), () => exportersAmong(members.get(item) ?? [], path));

  for (const declared of things.values()) {
    const { item, thing, provider, owners } = declared;
    const [owner] = owners;
    if (owner && Object.keys(owner.imports).length > 0) {
      const sources = importsUsedIn(thing.spec as Json).flatMap((name): [string, ImportSource][] => {
        const source = Object.hasOwn(owner.imports, name) ? owner.imports[name] : undefined;
        if (!source || !members.get(source.item)?.length) return [];
        const [exporter, rival] = exportersOf(source.item, source.path);
        if (exporter && !rival) {
          exporter.item.exported = true;
          return [[name, { key: exporter.item.key, path: source.path.slice(exporter.thing.outputAt?.length) }]];
        }
        const fault = rival
          ? `could be ${exporter?.item.name} or ${rival.item.name}; move the one that is meant into an item of its own`
          : 'has no such object; write Kind.name.field';
        const message = `the import ${name} is ${formatPath(source.path)} of ${source.item}, which ${fault}`;
        problems.push({ message: `${subjectOf(owner.path)}: ${message}`, at: [owner.at] });
        return [];
      });
      item.imports = Object.fromEntries(sources);
    }
    const footprint = provider.footprint?.(thing.spec);
    if (footprint === undefined) continue;
    const imported = item.imports ? importsUsedIn(footprint).map((name) => item.imports?.[name]) : [];
    item.footprint = hashOf([item.type, footprint, imported]);
    if (!imported.some((source) => source && formerKeys.has(source.key))) continue;
    const former = imported.map((source) => source && { ...source, key: formerKeys.get(source.key) ?? source.key });
    declared.formerFootprint = hashOf([item.type, footprint, former]);
  }
}

/** Resolves the top-level exports, for `coppice outputs`. One whose path names no single thing is left out. */
export function linkExports(
  things: Map<string, Declared>,
  { exports }: FlatInstallation,
): Record<string, ImportSource> | undefined {
  if (!exports) return undefined;
  const members = groupBy(things.values(), ({ owners }) => owners.map(({ path }) => path));
  const sources = Object.entries(exports).flatMap(([name, { item, path }]): [string, ImportSource][] => {
    const [exporter, rival] = exportersAmong(members.at(item), path);
    if (!exporter || rival) return [];
    exporter.item.exported = true;
    return [[name, { key: exporter.item.key, path: path.slice(exporter.thing.outputAt?.length) }]];
  });
  return Object.fromEntries(sources);
}
