import { basename, dirname, sep } from 'node:path';
import { type FoundFile, readText } from '../files/disk.js';
import type { YamlNode } from '../files/yaml-file.js';

export const API_GROUP = 'landscaper.gardener.cloud';

const KINDS = ['Installation', 'InstallationTemplate', 'Blueprint', 'Execution', 'DeployItem'];

export const kindText = (object: YamlNode): string => object.get('kind').text ?? '';
export const isOfGroup = (object: YamlNode): boolean =>
  object.get('apiVersion').text?.startsWith(`${API_GROUP}/`) ?? false;

/** Other projects have a kind Installation too, so another API group is never Landscaper's. */
export const isLandscaper = (object: YamlNode): boolean =>
  KINDS.includes(kindText(object)) && (isOfGroup(object) || !object.get('apiVersion').isPresent);

const INPUT = /^\W*(kind\W+(Blueprint|Installation|Execution|DeployItem|DataObject|Target|Context)\b|components"?:)/m;
const VALUES = /^kind\W+(ConfigMap|Secret)\b/m;

/**
 * Leaves out a blueprint's templates and schemas, and the charts beside it. They are read when the blueprint refers to them,
 * and most are no valid YAML before that. If no file is a blueprint.yaml of Landscaper's, all are kept.
 */
export function withoutBlueprintNodes(files: FoundFile[]): FoundFile[] {
  const textOf = ({ path }: FoundFile): string => readText(path);
  const foldersOf = (some: FoundFile[]): string[] => some.map(({ path }) => dirname(path) + sep);
  const named = (name: string): FoundFile[] => files.filter(({ path }) => basename(path) === name);
  const isBlueprint = (text: string): boolean =>
    /^kind\W+Blueprint\b/m.test(text) && (text.includes(`${API_GROUP}/`) || !/^apiVersion:/m.test(text));
  const blueprints = foldersOf(named('blueprint.yaml').filter((file) => isBlueprint(textOf(file))));
  if (blueprints.length === 0) return files;
  const charts = foldersOf(named('Chart.yaml'));
  const isUnder = (file: FoundFile, folders: string[]): boolean =>
    folders.some((folder) => folder === `.${sep}` || file.path.startsWith(folder));
  return files.filter((file) => {
    if (isUnder(file, charts)) return false;
    if (!isUnder(file, blueprints)) return true;
    const text = textOf(file);
    return INPUT.test(text.replace(/^[ \t]{3,}.*/gm, '')) || (VALUES.test(text) && !text.includes('{{'));
  });
}
