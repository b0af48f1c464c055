import { subjectOf } from '../../model/flatten-declare.js';
import type { ImportSource } from '../../model/item.js';
import type { Json, JsonPath } from '../../model/json.js';
import { formatPath } from '../../model/path-syntax.js';
import type { Problem } from '../../model/problem.js';
import { importsUsedIn } from '../../model/template.js';
import { hashOf } from '../../support/hash.js';
import type { Declared } from './declaration.js';

const startsWith = (path: JsonPath, prefix: JsonPath): boolean =>
  prefix.every((step, index) => `${path[index]}` === `${step}`);

/** Leads each import that a thing uses to the thing whose output has the value. Footprints depend on that. */
export function linkImports(
  things: Map<string, Declared>,
  members: Map<string, Declared[]>,
  problems: Problem[],
): void {
  const found = new Map<string, Declared | undefined>();
  const exporterOf = (item: string, path: JsonPath): Declared | undefined => {
    const asked = JSON.stringify([item, path]);
    if (!found.has(asked)) {
      found.set(
        asked,
        members.get(item)?.find(({ thing }) => startsWith(path, thing.outputAt ?? [])),
      );
    }
    return found.get(asked);
  };

  for (const { item, thing, provider, owners } of things.values()) {
    const [owner] = owners;
    if (owner && Object.keys(owner.imports).length > 0) {
      const sources = importsUsedIn(thing.spec as Json).flatMap((name): [string, ImportSource][] => {
        const source = Object.hasOwn(owner.imports, name) ? owner.imports[name] : undefined;
        const exporter = source && exporterOf(source.item, source.path);
        if (source && exporter) {
          exporter.item.exported = true;
          return [[name, { key: exporter.item.key, path: source.path.slice(exporter.thing.outputAt?.length) }]];
        }
        if (source && members.get(source.item)?.length) {
          const fault = `the import ${name} is ${formatPath(source.path)} of ${source.item}, which has no such object`;
          problems.push({ message: `${subjectOf(owner.path)}: ${fault}; write Kind.name.field`, at: [owner.at] });
        }
        return [];
      });
      item.imports = Object.fromEntries(sources);
    }
    const footprint = provider.footprint?.(thing.spec);
    if (footprint === undefined) continue;
    const imported = item.imports ? importsUsedIn(footprint).map((name) => item.imports?.[name]) : [];
    item.footprint = hashOf([item.type, footprint, imported]);
  }
}
