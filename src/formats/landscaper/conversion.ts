import type { JsonObject } from '../../model/core/index.js';
import type { Reading } from '../reading.js';
import { type Part, YamlFile } from '../yaml-file.js';

export const GROUP = 'landscaper.gardener.cloud';
export const KEEP = `${GROUP}/delete-without-uninstall`;

export interface Conversion {
  reading: Reading;
  /** The run's parameters. `targets.NAME` is the kubeconfig context of that target. */
  given: JsonObject;
  /** The targets of the deploy items that can be applied, each with its first mention. */
  targets: Map<string, Part>;
  /** Counts the sub-installations, since blueprints can include one file many times. */
  installations: number;
}

export const labelOf = (object: Part, key: string): Part => object.get('metadata', 'labels', key);
export const annotationOf = (object: Part, key: string): Part => object.get('metadata', 'annotations', key);

/** The item fields that follow from an object's annotations. */
export const policyOf = (object: Part): JsonObject =>
  annotationOf(object, KEEP).value === 'true' ? { onOrphan: 'abandon' } : {};

/** The type and spec of an item that only Landscaper can apply. */
export const unsupported = (why: string): JsonObject => ({ landscaper: { unsupported: why } });

/** Parses YAML that is embedded in the string `host`. Errors point at the lines of the outer file. */
export function embedded(host: Part, text: string, reading: Reading): Part | undefined {
  const where = (line: number): string => {
    const first = host.line();
    const isBlock = host.value === text && /\|[-+\d]*\s*$/.test(host.file.text.split('\n')[first - 1] ?? '');
    return host.file.where(isBlock ? first + line : first);
  };
  const file = new YamlFile(text, host.file.folder, where);
  reading.charge(file.parsed('kubectl').size, host.key);
  reading.checkRepeatedKeys(file, 'kubectl');
  return file.documents()[0] ?? reading.problem(`${host.key} is empty`, host);
}
