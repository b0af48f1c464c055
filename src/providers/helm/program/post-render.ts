// Helm applies exactly what it renders. To keep the fields that controllers own, an upgrade passes the rendered manifest
// through a post-renderer, post-render-main.ts, which makes the edits that are described here.

import { join } from 'node:path';
import { type KubeObject, withLiveFields, withoutDuplicates, withoutStringData } from '../../../kube/index.js';
import { bundleOf } from '../../../model/input/index.js';
import { packageFile } from '../../../support/index.js';
import { withScratchFolder } from '../../../support/processes/index.js';
import { rewriteManifest } from '../release/manifest.js';

/** A change to one rendered object. */
export interface Edit {
  /** What `idOf` returns for the object. */
  id: string;
  /** The fields that are copied from `source`. */
  pointers: string[];
  source: KubeObject;
  /** Repeated list entries are merged, since a server-side apply refuses them. */
  mergesDuplicates?: boolean;
  /** The object is left out. */
  omit?: true;
}

export const idOf = ({ apiVersion, kind, metadata }: KubeObject): string =>
  [apiVersion, kind, metadata.namespace, metadata.name].join('/');

export function editManifest(manifest: string, edits: Edit[]): string {
  const byId = new Map(edits.map((edit) => [edit.id, edit]));
  return rewriteManifest(manifest, (object) => {
    const edit = byId.get(idOf(object));
    if (!edit) return object;
    // Helm 4 passes its hooks through too, and one may have the name of an ordinary object.
    if (edit.omit) return object.metadata.annotations?.['helm.sh/hook'] ? object : undefined;
    const plain = withoutStringData(edit.mergesDuplicates ? withoutDuplicates(object) : object);
    return withLiveFields(plain, edit.source, edit.pointers);
  });
}

/** What to add to a `helm upgrade`. */
export interface PostRenderer {
  flags: string[];
  env?: Record<string, string>;
}

/** Calls `use` with the post-renderer that makes these edits. Helm 3 takes a program, and Helm 4 only a plugin. */
export function withPostRenderer<T>(
  edits: Edit[],
  major: number,
  use: (renderer: PostRenderer) => Promise<T>,
): Promise<T> {
  if (edits.length === 0) return use({ flags: [] });
  const main = packageFile('dist/providers/helm/program/post-render-main.js');
  const plugin = {
    apiVersion: 'v1',
    type: 'postrenderer/v1',
    name: 'coppice',
    version: '1.0.0',
    runtime: 'subprocess',
    // Helm splits `command` at spaces, which the path of Node.js may have.
    runtimeConfig: { platformCommand: [{ command: 'env', args: [process.execPath, main] }] },
  };
  const files = bundleOf({
    'coppice/plugin.yaml': JSON.stringify(plugin),
    'coppice/edits.json': JSON.stringify(edits),
  });
  return withScratchFolder(files, (folder) => {
    const [program, ...args] = [
      ...(major < 4 ? [process.execPath, main] : ['coppice']),
      join(folder, 'coppice/edits.json'),
    ];
    return use({
      flags: [`--post-renderer=${program}`, ...args.map((arg) => `--post-renderer-args=${arg}`)],
      env: { HELM_PLUGINS: folder },
    });
  });
}
