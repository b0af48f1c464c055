import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { JsonObject } from '../../model/core/index.js';
import { displayPath } from '../files/disk.js';
import type { Reading } from '../files/reading.js';
import type { YamlFile, YamlNode } from '../files/yaml-file.js';
import { buildHelmfile, documentsOfBuild, isBuildOutput } from './build.js';
import { hasHelmfileTemplate } from './keys.js';
import { convertReleases, type Helmfile } from './releases.js';
import { needsHelmfile } from './values.js';

/**
 * Converts helmfiles into an installation. `files` were read as YAML. `paths` are files and `helmfile.d` folders that
 * could not be, since they may be templates.
 */
export async function convertHelmfiles(
  { files, paths }: { files: YamlFile[]; paths: string[] },
  environment: string | undefined,
  reading: Reading,
): Promise<JsonObject> {
  const helmfiles: Helmfile[] = [];
  reading.environment = environment ?? process.env.HELMFILE_ENVIRONMENT;
  const build = async (sources: string[]): Promise<void> => {
    const selected = reading.environment ?? 'default';
    for (const [place, path] of sources.entries()) {
      const { documents, embed } = await buildHelmfile(path, environment, reading);
      for (const [index, document] of documents.entries()) {
        helmfiles.push({ documents: [document], environment: selected, embed, followsPrevious: place + index > 0 });
      }
    }
  };
  for (const path of paths) await build(statSync(path).isDirectory() ? helmfilesIn(path) : [path]);
  for (const file of files) {
    if (isBuildOutput(file.text)) {
      for (const [index, document] of documentsOfBuild(file.text, reading, file.folder).entries()) {
        helmfiles.push({ documents: [document], environment, embed: refuseToEmbed, followsPrevious: index > 0 });
      }
    } else if (environment === undefined && !needsBuild(file)) {
      reading.checkRepeatedKeys(file, 'core');
      helmfiles.push({ documents: file.documents(), environment: 'default', embed: refuseToEmbed });
    } else if (file.path) await build([file.path]);
    else
      reading.problem('only helmfile can resolve this; pass it as a file, not a pipe', ...file.documents().slice(0, 1));
  }
  return convertReleases(helmfiles, reading);
}

function helmfilesIn(folder: string): string[] {
  const names = readdirSync(folder).filter((name) => /^[^.].*\.ya?ml(\.gotmpl)?$/.test(name));
  if (names.length === 0) throw new Error(`${displayPath(folder)} has no helmfiles`);
  return names.sort().map((name) => join(folder, name));
}

const refuseToEmbed = (): Promise<never> =>
  Promise.reject(new Error('a values file needs rendering; pass the helmfile itself, or build it with --embed-values'));

/** Whether the file uses anything that only helmfile can resolve. Other files are read without that program. */
function needsBuild(file: YamlFile): boolean {
  const lock = file.path && join(file.folder, basename(file.path).replace(/\.ya?ml$/, '.lock'));
  if (lock?.endsWith('.lock') && existsSync(lock)) return true;
  return file
    .documents()
    .some(
      (document) =>
        ['bases', 'helmfiles', 'defaultInherit', 'lockFilePath'].some((key) => document.get(key).isPresent) ||
        (document.get('environments').isPresent && process.env.HELMFILE_ENVIRONMENT !== undefined) ||
        JSON.stringify([document.get('repositories').value, document.get('helmDefaults').value]).includes('{{') ||
        document.get('releases').children.some((release) => release.children.some(isDynamic)),
    );
}

function isDynamic(field: YamlNode): boolean {
  const { key, value, children } = field;
  if (hasHelmfileTemplate(field)) return true;
  if (key === 'condition' || key === 'inherit' || key.endsWith('Template')) return true;
  if (key === 'values')
    return children.some(({ text = '' }) => needsHelmfile(text) || text.includes('{{')) || isAmbiguous(field);
  return key !== 'set' && key !== 'setString' && JSON.stringify(value).includes('{{');
}

/** Whether helmfile may read an inline value otherwise than Helm would, as with an unquoted `no`, `0644` or date. */
function isAmbiguous(values: YamlNode): boolean {
  const read = JSON.stringify(values.value);
  const dates = read.match(/(?<=")\d{4}-\d\d?-\d\d?/g) ?? [];
  return (
    read !== JSON.stringify(values.as('core').value) ||
    dates.some((date) => new RegExp(`[\\s[{,]${date}`).test(values.file.text))
  );
}
