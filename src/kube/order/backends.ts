import type { JsonObject } from '../../model/core/index.js';
import { cached } from '../../model/core/index.js';
import type { InputObject } from '../objects/declared.js';
import { isService, podTemplateOf } from '../objects/kinds.js';
import { type ObjectRef, objectKey } from '../objects/object.js';
import { labelsOf, objectsAt, textAt } from '../objects/paths.js';
import { LabelIndex } from './selectors.js';

/** The Service that a webhook's `clientConfig` or an APIService's `spec` names, if it names one. */
export function serviceIn(config: JsonObject | undefined, cluster: string): ObjectRef | undefined {
  const [service] = objectsAt(config, 'service');
  if (!service) return undefined;
  return {
    cluster,
    group: '',
    kind: 'Service',
    namespace: textAt(service, 'namespace'),
    name: textAt(service, 'name'),
  };
}

/** Finds the workloads behind a Service, among some objects of one cluster. */
export class Backends<Item extends Pick<InputObject, 'key' | 'ref' | 'object'> = InputObject> {
  readonly #selectors = new Map<string, JsonObject>();
  readonly #workloads = new LabelIndex<Item>();
  readonly #found = new Map<string, Item[]>();

  constructor(objects: Item[]) {
    for (const declared of objects) {
      const { key, ref, object } = declared;
      const template = podTemplateOf(declared);
      // A Job often shares its application's labels, and never serves.
      if (template && ref.group !== 'batch') this.#workloads.add(ref.namespace, labelsOf(template), declared);
      if (isService(ref)) this.#selectors.set(key, objectsAt(object, 'spec.selector')[0] ?? {});
    }
  }

  of(service: ObjectRef): Item[] {
    const key = objectKey(service);
    const matchLabels = this.#selectors.get(key) ?? {};
    if (Object.keys(matchLabels).length === 0) return [];
    return cached(this.#found, key, () => this.#workloads.select(service.namespace, { matchLabels }));
  }
}
