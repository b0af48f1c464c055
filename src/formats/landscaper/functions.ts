import { readFileSync } from 'node:fs';
import { type Json, type JsonObject, valueAt } from '../../model/core/index.js';
import { quote } from '../../model/input/index.js';
import { parseDocuments } from '../../support/yaml/index.js';
import type { YamlNode } from '../files/yaml-file.js';
import type { Library } from '../go-template/index.js';
import type { Blueprint } from './blueprint-files.js';
import { type Component, componentId, descriptorOf, localPathOf, resourcesOf } from './components.js';
import type { Conversion } from './conversion.js';
import { Unknown } from './value.js';

const MINTS = 'it creates credentials; pass the kubeconfig as an import, from a Secret';

const REFUSED = {
  getShootAdminKubeconfig: MINTS,
  getShootAdminKubeconfigWithExpirationTimestamp: MINTS,
  getServiceAccountKubeconfig: MINTS,
  getServiceAccountKubeconfigWithExpirationTimestamp: MINTS,
  getOidcKubeconfig: MINTS,
  getRepositoryContext: 'it needs a registry; pass the address as an import',
  readDir: 'name the files, and read each with readFile',
};

function known<T>(value: T | Unknown): T {
  if (value instanceof Unknown) throw new Error(value.why);
  return value;
}

/** Landscaper's template functions, answered from the blueprint's files and the components of the input. */
export function libraryOf(blueprint: Blueprint, { components }: Conversion): Library {
  /** Splits the arguments of a search into the component, which is optional, and a test for its entries. */
  const searchOf = (args: string[]): [Component, (entry: Json | undefined) => boolean] => {
    const pairs = args.slice(args.length % 2);
    const named = args.length % 2 === 1 ? components.byId(args[0] ?? '') : undefined;
    const field = (entry: Json | undefined, key = ''): Json | undefined =>
      valueAt(entry, [key]) ?? valueAt(entry, ['extraIdentity', key]);
    const matches = (entry: Json | undefined): boolean =>
      pairs.every((word, index) => index % 2 === 0 || field(entry, pairs[index - 1]) === word);
    return [named ?? known(blueprint.component), matches];
  };
  const nothingMatches = (component: Component, what: string, args: string[]): Error =>
    new Error(
      `the component ${quote(componentId(component))} has no ${what} with ${args.slice(args.length % 2).join(' ')}`,
    );
  const getResources = (...args: string[]): JsonObject[] => {
    const [component, matches] = searchOf(args);
    const found = resourcesOf(component).filter(matches);
    if (found.length === 0) throw nothingMatches(component, 'resource', args);
    return found;
  };
  const resourceAt = (reference = ''): { component: Component; resource: YamlNode } =>
    known(components.resource(blueprint.component, uriOf(reference)));

  const functions: Library['functions'] = {
    readFile: (path = '') => blueprint.read(path).text,
    fromYaml: (text = '') => parseDocuments(text)[0] ?? null,
    parseOCIRef: (reference = '') => splitReference(reference),
    ociRefRepo: (reference = '') => splitReference(reference)[0],
    ociRefVersion: (reference = '') => splitReference(reference)[1],
    getResources,
    getResource: (...args) => getResources(...args)[0] as Json,
    getComponent(...args) {
      const [component, matches] = searchOf(args);
      const reference = component.get('componentReferences').children.find(({ value }) => matches(value));
      if (!reference) throw nothingMatches(component, 'reference', args);
      return descriptorOf(known(components.find(reference)));
    },
    getResourceKey(reference) {
      const { component, resource } = resourceAt(reference);
      return Buffer.from(`${componentId(component)} ${resource.get('name').text}`).toString('base64');
    },
    getResourceContent(reference = '') {
      const { resource } = resourceAt(reference);
      const [path, { text, mediaType }] = [localPathOf(resource), resource.get('input').map ?? {}];
      if (path) return readFileSync(path, mediaType === 'application/octet-stream' ? 'base64' : 'utf8');
      if (typeof text === 'string') return text;
      throw new Error(`getResourceContent needs a registry for ${quote(reference)}; give it an input of type file`);
    },
  };
  return { functions, refused: REFUSED, include: blueprint.read, likelyCalls: likelyCalls(blueprint.component) };
}

function likelyCalls(component: Component | Unknown): string[][] {
  if (component instanceof Unknown) return [];
  return resourcesOf(component).flatMap(({ name, access }) => {
    if (typeof name !== 'string' || name.includes('/')) return [];
    const image = valueAt(access, ['imageReference']);
    return [
      ['getResource', componentId(component), 'name', name],
      ['getResourceKey', `cd://resources/${name}`],
      ...(typeof image === 'string' ? ['ociRefRepo', 'ociRefVersion'].map((each) => [each, image]) : []),
    ];
  });
}

/** Finds the resource that `getResourceKey` made this key for. Returns undefined for a key from Landscaper itself. */
export function resourceOfKey(key: string, { components }: Conversion): YamlNode | undefined {
  const [id = '', name] = Buffer.from(key, 'base64').toString().split(' ');
  const resources = components.byId(id)?.get('resources').children;
  return resources?.find((resource) => resource.get('name').text === name);
}

/** A resource is named by a `cd://` URI, or by OCM's relative reference in YAML. */
function uriOf(reference: string): string {
  if (reference.startsWith('cd://')) return reference;
  const [parsed] = parseDocuments(reference);
  const path = [valueAt(parsed, ['referencePath']) ?? []].flat();
  const steps = path.map((step) => `componentReferences/${valueAt(step, ['name'])}/`);
  return `cd://${steps.join('')}resources/${valueAt(parsed, ['resource', 'name'])}`;
}

/** Splits an OCI reference into its repository, and its tag or else its digest. */
function splitReference(reference: string): [string, string] {
  const [, repository = '', tag, digest] = /^(.*?)(?::([^:/@]+))?(?:@(.+))?$/s.exec(reference) ?? [];
  return [repository.replace(/^(index\.)?docker\.io\/(library\/)?/, ''), tag ?? digest ?? ''];
}
