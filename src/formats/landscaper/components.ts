import { resolve } from 'node:path';
import type { Json, JsonObject } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import type { YamlNode } from '../files/yaml-file.js';
import { Unknown } from './value.js';

const PASS = 'pass its component-constructor.yaml with -f';

/** A component of the Open Component Model: the entry of a constructor file, or the `component` of a descriptor. */
export type Component = YamlNode;

/** Returns the components that a document describes. There are none unless it is a constructor file or a descriptor. */
export function componentsIn(document: YamlNode): Component[] {
  if (document.get('kind').isPresent) return [];
  const isSingle = document.get('name').isPresent && document.get('resources').isPresent;
  const listed = isSingle ? [document] : [...document.get('components').children, document.get('component')];
  return listed.filter((component) => component.get('name').text);
}

const versionOf = (object: YamlNode): string => object.get('version').as('text').text ?? '';
export const componentId = (component: Component): string => `${component.get('name').text}:${versionOf(component)}`;

/** The local file or folder that a resource of a constructor file is built from, or undefined if it is remote. */
export function localPathOf(resource: YamlNode): string | undefined {
  const input = resource.get('input');
  const path = input.get('path').text;
  return path && !input.get('helmRepository').isPresent ? resolve(resource.file.folder, path) : undefined;
}

/** The components of the input. They take the place of Landscaper's registries. */
export class Components {
  constructor(readonly all: Component[]) {}

  /** Finds the component that a reference names with `componentName` and `version`. */
  find(reference: YamlNode): Component | Unknown {
    const [name = '', version] = [reference.get('componentName').text, versionOf(reference)];
    const named = this.all.filter((component) => component.get('name').text === name);
    // A constructor file often leaves the version to a variable, which the build fills in.
    const found =
      named.find((component) => versionOf(component) === version) ??
      named.find((component) => /^$|\$/.test(versionOf(component)));
    if (found) return found;
    const other = named[0] && `the input has version ${versionOf(named[0])} of it`;
    return new Unknown(`the component ${quote(`${name}:${version}`)} needs Landscaper's registries; ${other ?? PASS}`);
  }

  byId(id: string): Component | undefined {
    return this.all.find((component) => componentId(component) === id);
  }

  /** Follows a URI such as `cd://componentReferences/db/resources/chart`, starting at `from`. */
  resource(from: Component | Unknown, uri: string): { component: Component; resource: YamlNode } | Unknown {
    const steps = uri.replace(/^cd:\/\//, '').split('/');
    let component = from;
    for (let index = 0; !(component instanceof Unknown); index += 2) {
      const [list = '', name = ''] = steps.slice(index);
      const entry = component.get(list).children.find((each) => each.get('name').value === name);
      if (!entry)
        return new Unknown(`the component ${quote(componentId(component))} has no ${quote(name)} under ${list}`);
      if (list !== 'componentReferences') return { component, resource: entry };
      component = this.find(entry);
    }
    return component;
  }

  /** The component, and all that it refers to directly or indirectly. Returns Unknown if one is not in the input. */
  closure(root: Component): Component[] | Unknown {
    const reached = new Set([root]);
    for (const component of reached) {
      for (const reference of component.get('componentReferences').children) {
        const found = this.find(reference);
        if (found instanceof Unknown) return found;
        reached.add(found);
      }
    }
    return [...reached];
  }
}

/** The component as templates see it: a descriptor of schema version 2. */
export function descriptorOf(component: Component): JsonObject {
  const { provider, sources = [], componentReferences = [] } = component.map ?? {};
  const fields = {
    ...component.map,
    version: versionOf(component),
    provider: component.get('provider', 'name').value ?? provider ?? '',
    resources: resourcesOf(component),
    ...{ sources, componentReferences },
  };
  return { meta: { schemaVersion: 'v2' }, component: fields };
}

export function resourcesOf(component: Component): JsonObject[] {
  return component.get('resources').children.map((resource) => {
    const { input, ...fields } = resource.map ?? {};
    const origin: Json = input ? { relation: 'local', access: { type: 'localBlob' } } : { relation: 'external' };
    return { ...origin, ...fields, version: versionOf(resource) || versionOf(component) };
  });
}
