import { isJsonObject, type Json, type JsonObject, valueAt } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import type { Reading } from '../files/reading.js';
import type { YamlNode } from '../files/yaml-file.js';
import { parsedOrText } from './value.js';

/** A cluster as the input names it. */
export interface Cluster {
  /** The name of its Target. */
  name: string;
  /** The name of the blueprint's import that leads to it, which `--set targets.NAME` accepts too. */
  alias?: string;
  /** The address in its kubeconfig, if the input has one. */
  server?: string;
  /** It is a deploy item's `config.kubeconfig`, which never means the run's own cluster. */
  isElsewhere?: boolean;
}

/** Returns the address of the server that a kubeconfig, as text or as base64, currently points at. */
export function serverIn(kubeconfig: Json | undefined): string | undefined {
  if (typeof kubeconfig !== 'string') return undefined;
  const config = [kubeconfig, Buffer.from(kubeconfig, 'base64').toString()].map(parsedOrText).find(isJsonObject);
  const named = (list: Json | undefined, name: Json | undefined): Json | undefined => {
    const entries = Array.isArray(list) ? list : [];
    return entries.length === 1 ? entries[0] : entries.find((entry) => valueAt(entry, ['name']) === name);
  };
  const cluster = valueAt(named(config?.contexts, config?.['current-context']), ['context', 'cluster']);
  const server = valueAt(named(config?.clusters, cluster), ['cluster', 'server']);
  return typeof server === 'string' && /^https?:\/\/[^@]+$/.test(server) ? server : undefined;
}

export const clusterOf = (target: Json, alias?: string): Cluster => ({
  name: String(valueAt(target, ['metadata', 'name'])),
  alias,
  server: serverIn(valueAt(target, ['spec', 'config', 'kubeconfig'])),
});

/** Decides which kubeconfig context each deploy item goes to, once all targets of the input are known. */
export class Targets {
  /**
   * Set once a template has been rendered. The imported targets then count even if no item uses them: otherwise,
   * switching off the items of one cluster would move those of the other into the run's context.
   */
  dependOnImports = false;
  readonly #imported: Cluster[] = [];
  readonly #uses: { cluster: Cluster; spec: JsonObject; node: YamlNode }[] = [];

  /** Records a Target that a root installation imports. */
  imported(target: Json, alias: string): void {
    if (String(valueAt(target, ['spec', 'type'])).endsWith('kubernetes-cluster')) {
      this.#imported.push(clusterOf(target, alias));
    }
  }

  /** Asks for `spec.context` to be set to the context of this cluster. `node` is where the input names it. */
  use(cluster: Cluster | undefined, spec: JsonObject, node: YamlNode): void {
    if (cluster) this.#uses.push({ cluster, spec, node });
  }

  /** The names that `--set targets.NAME` accepts. */
  get names(): string[] {
    const clusters = [...this.#imported, ...this.#uses.map(({ cluster }) => cluster)];
    return [...new Set(clusters.flatMap(({ name, alias }) => [name, alias ?? name]))];
  }

  /**
   * Sets the contexts. With one cluster, that is the run's. With several, it is the one that the parameters name, or else
   * the server's address, which the worker looks up in its kubeconfig. Returns an item that refuses the run for each other target.
   */
  assignContexts(given: JsonObject, reading: Reading): JsonObject[] {
    const used = this.#uses.map(({ cluster }) => cluster);
    const all = [...used, ...(this.dependOnImports ? this.#imported : [])].filter(({ isElsewhere }) => !isElsewhere);
    const areSeveral = new Set(all.map(({ name, server }) => server ?? name)).size > 1;
    const names = new Set(all.map(({ name }) => name));
    const refusals = new Map<string, JsonObject>();
    const warned = new Set<string>();
    for (const { cluster, spec, node } of this.#uses) {
      const { name, alias = name, server, isElsewhere } = cluster;
      const flag = `--set targets.${name}=CONTEXT`;
      const named = given[`targets.${name}`] || (!names.has(alias) && given[`targets.${alias}`]);
      const context = named || ((areSeveral || isElsewhere) && server);
      if (context) spec.context = context;
      else if (areSeveral || isElsewhere) {
        const fault = isElsewhere ? 'has a kubeconfig without a server' : 'is one of several targets';
        const landscaper = {
          unsupported: `${quote(name)} ${fault}; name its kubeconfig context with ${flag}`,
          isRemark: true,
        };
        if (!refusals.has(name)) refusals.set(name, reading.from(node, { name: `targets.${name}`, landscaper }));
      } else if (server && !warned.has(server)) {
        warned.add(server);
        reading.warn(`the only target, ${quote(name)}, means the run's context; for another, pass ${flag}`, node);
      }
    }
    return [...refusals.values()];
  }
}
