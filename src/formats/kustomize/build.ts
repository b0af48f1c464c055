import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import which from 'which';
import { InvalidInputError, stringsIn } from '../../model/core/index.js';
import { displayPath, readText } from '../files/disk.js';
import type { Reading } from '../files/reading.js';
import { findTool, runTool, ToolError } from '../files/tools.js';
import { YamlFile } from '../files/yaml-file.js';

const FILE_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** The user and password in a URL, which must not reach an error message. */
const CREDENTIALS = /\/\/[^/\s]*@/g;

// Flux has a Kubernetes kind of the same name, which people also save as kustomization.yaml.
const FLUX_OBJECT = /^apiVersion:\s*["']?\w+\.toolkit\.fluxcd\.io\//m;

/** Returns the kustomization file that `path` is, or that the folder `path` has. Returns undefined if there is none. */
export function kustomizationAt(path: string): string | undefined {
  const isFolder = statSync(path).isDirectory();
  const files = isFolder
    ? FILE_NAMES.map((name) => join(path, name))
    : FILE_NAMES.includes(basename(path))
      ? [path]
      : [];
  return files.find((file) => existsSync(file) && !FLUX_OBJECT.test(readText(file)));
}

/** Whether kustomize would fetch this location with git. */
export const isRemote = (location: string): boolean => /^(\w+:\/\/|git@|git::|github\.com\/)/.test(location);

/** Builds a kustomization, given as a folder, as its file or as a git URL. Throws if the build fails or is empty. */
export async function buildKustomization(location: string, reading: Reading): Promise<YamlFile> {
  const file = isRemote(location) ? undefined : kustomizationAt(location);
  if (!file && !isRemote(location)) {
    throw new Error(`${displayPath(location)} has no kustomization.yaml; pass plain manifests as files`);
  }
  const name = file ? displayPath(file) : location.replace(CREDENTIALS, '//');
  const refuse = (message: string): Error => new InvalidInputError([{ message, where: [name] }]);
  const text = await build(file ? dirname(resolve(file)) : location, reading).catch((error: unknown) => {
    if (!(error instanceof ToolError)) throw error;
    // Warnings come before the error, and some builds of kubectl wrap it in a log line.
    const words = error.message.replace(/^.*?(^error: |"command failed" err=<?)/ims, '').trim();
    const safe = file ? words : words.replace(CREDENTIALS, '//');
    throw refuse(`kustomize cannot build it: ${safe.replace(/\s*\n\s*/g, ' ').slice(0, 2000)}`);
  });
  reading.charge(text.length, name);
  const built = new YamlFile(text, resolve(), () => name);
  if (built.documents().length === 0) throw refuse('it builds no objects; to remove everything, use destroy');
  if (file) noteResources(file, reading);
  return built;
}

/** Notes the local files that a kustomization takes objects from. kustomize passes over an empty one without a word. */
function noteResources(kustomization: string, reading: Reading): void {
  const text = readText(kustomization);
  if (reading.files.has(displayPath(kustomization))) return;
  reading.noteFile(displayPath(kustomization), text);
  const { resources, components, bases } = new YamlFile(text, '.', () => kustomization).documents()[0]?.map ?? {};
  for (const entry of stringsIn([resources ?? [], components ?? [], bases ?? []])) {
    const path = resolve(dirname(kustomization), entry);
    if (!existsSync(path)) continue;
    const inner = kustomizationAt(path);
    if (inner) noteResources(inner, reading);
    else if (statSync(path).isFile()) reading.noteFile(displayPath(path), readText(path));
  }
}

async function build(target: string, reading: Reading): Promise<string> {
  const kubectl = which.sync('kustomize', { nothrow: true }) ? null : which.sync('kubectl', { nothrow: true });
  const program = kubectl ?? (await findTool('kustomize', reading));
  try {
    return await runTool(program, [kubectl ? 'kustomize' : 'build', target]);
  } catch (error) {
    if (!(error instanceof ToolError && error.message.includes('--enable-helm'))) throw error;
    // The kustomization has `helmCharts`. The kustomize inside kubectl may be too old to call Helm 4.
    const [kustomize, helm] = [await findTool('kustomize', reading), await findTool('helm', reading)];
    return runTool(kustomize, ['build', target, '--enable-helm', '--helm-command', helm]);
  }
}
