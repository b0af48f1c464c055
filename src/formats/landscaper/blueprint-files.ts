import { join, posix } from 'node:path';
import { quote } from '../../model/input/index.js';
import { describeReadError, displayPath, readText } from '../files/disk.js';
import type { Reading } from '../files/reading.js';
import type { YamlNode } from '../files/yaml-file.js';
import type { Template } from '../go-template/index.js';
import { type Component, localPathOf } from './components.js';
import { type Conversion, embeddedText, parseText } from './conversion.js';
import { Unknown } from './value.js';

export interface Blueprint {
  /** The content of blueprint.yaml. */
  definition: YamlNode;
  /** Reads another file of the blueprint. Throws if there is none. A path cannot lead out of the blueprint. */
  read(path: string): Template;
  /** What `cd://` references and the template functions start from. */
  component: Component | Unknown;
}

export const NO_COMPONENT = new Unknown(
  "the Installation names no componentDescriptor; add one, and pass the component's component-constructor.yaml with -f",
);

/** Reads a YAML file of a blueprint. Throws if it is missing or empty. */
export function documentAt(read: Blueprint['read'], path: string, reading: Reading): YamlNode {
  const document = parseText(read(path), reading);
  if (!document) throw new Error(`the blueprint's file ${quote(path)} is empty`);
  return document;
}

export const filesInFolder =
  (folder: string, reading: Reading): Blueprint['read'] =>
  (path) => {
    const file = join(folder, posix.join('/', path));
    try {
      const text = readText(file);
      reading.charge(text.length, displayPath(file));
      return { text, where: (line) => `${displayPath(file)}:${line}` };
    } catch (cause) {
      throw (cause as NodeJS.ErrnoException).errno ? new Error(describeReadError(cause)) : cause;
    }
  };

const filesInline =
  (filesystem: YamlNode): Blueprint['read'] =>
  (path) => {
    const plain = posix.join('/', path).slice(1);
    const spellings = [filesystem.get(...plain.split('/')), filesystem.get(plain), filesystem.get(`/${plain}`)];
    const file = spellings.find(({ isPresent }) => isPresent);
    if (!file) throw new Error(`the blueprint has no file ${quote(path)}`);
    return embeddedText(file, typeof file.value === 'string' ? file.value : JSON.stringify(file.value));
  };

/** The component that a root Installation's spec names. */
export function componentOf(spec: YamlNode, { components }: Conversion): Component | Unknown {
  const [inline, reference] = [
    spec.get('componentDescriptor', 'inline', 'component'),
    spec.get('componentDescriptor', 'ref'),
  ];
  return inline.map ? inline : reference.map ? components.find(reference) : NO_COMPONENT;
}

/** Loads the blueprint that the `blueprint` field of an Installation or an InstallationTemplate gives. */
export function loadBlueprint(field: YamlNode, from: Component | Unknown, conversion: Conversion): Blueprint | Unknown {
  const { reading, components } = conversion;
  const load = (read: Blueprint['read'], component: Component | Unknown): Blueprint => ({
    definition: documentAt(read, 'blueprint.yaml', reading),
    read,
    component,
  });
  const filesystem = [field.get('inline', 'filesystem'), field.get('filesystem')].find(({ map }) => map);
  if (filesystem) return load(filesInline(filesystem), from);

  const uri = field.get('ref').text ?? `cd://resources/${field.get('ref', 'resourceName').text ?? ''}`;
  const found = components.resource(from, uri);
  if (found instanceof Unknown) return new Unknown(`its blueprint is not in the input: ${found.why}`);
  const folder = localPathOf(found.resource);
  if (folder) return load(filesInFolder(folder, reading), found.component);
  const advice = 'give the resource an input of type dir, or put the blueprint inline';
  return new Unknown(`its blueprint ${quote(uri)} needs Landscaper's registries; ${advice}`);
}
