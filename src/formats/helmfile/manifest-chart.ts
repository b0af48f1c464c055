import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { JsonObject } from '../../model/core/index.js';
import { bundleOf } from '../../model/input/index.js';
import type { Reading } from '../files/reading.js';
import { kustomizationAt } from '../kustomize/build.js';
import { filesAt, objectNodes, toManifests } from '../manifests.js';

/** Whether a release's local `chart` is a folder of manifests or a kustomization, which helmfile installs as a chart. */
export const isManifestFolder = (path: string): boolean =>
  statSync(path, { throwIfNoEntry: false })?.isDirectory() === true && !existsSync(join(path, 'Chart.yaml'));

/** Returns the `chartFiles` of a chart that installs the folder's objects as they are. */
export async function chartOfManifests(folder: string, values: JsonObject, reading: Reading): Promise<JsonObject> {
  if (kustomizationAt(folder) && Object.keys(values).length > 0) {
    throw new Error('values for a kustomization are not supported; write them into its kustomization.yaml');
  }
  const objects = toManifests(objectNodes(await filesAt(folder, reading), reading), reading) as JsonObject[];
  const stream = (areCrds: boolean): string =>
    objects
      .filter(({ kind }) => (kind === 'CustomResourceDefinition') === areCrds)
      .map((object) => `---\n# An object of the folder\n${JSON.stringify(object)}\n`)
      .join('');
  return bundleOf({
    'Chart.yaml': 'apiVersion: v2\nname: manifests\nversion: 1.0.0\n',
    // The objects are kept out of templates/, so that Helm leaves a `{{` in them alone.
    'objects.yaml': stream(false),
    'templates/objects.yaml': '{{ .Files.Get "objects.yaml" }}',
    ...(stream(true) && { 'crds/definitions.yaml': stream(true) }),
  }) as JsonObject;
}
