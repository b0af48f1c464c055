import { readFile } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import { PermanentError } from '../../../model/core/index.js';
import { bundleOf, type FileBundle } from '../../../model/input/index.js';
import { hashText, shellWord } from '../../../support/index.js';
import { type Attempt, withScratchFolder } from '../../../support/processes/index.js';
import type { Provider } from '../../contract/index.js';
import type { HelmItem, PostRenderer, ReleaseSpec } from '../schema.js';
import { runHelm } from './run.js';

const PLUGIN = 'coppice-post-renderer';
const REFUSAL =
  'a postRenderer is a program, and this worker runs none; start it with --allow-commands ' +
  'if everyone who can start a workflow may run programs on it';

/** With a digest of the program, so that the release is rendered again when that changes. */
export async function postRendererOf({
  postRenderer: name,
  postRendererArgs: args = [],
}: HelmItem): Promise<PostRenderer | undefined> {
  if (name === undefined) return undefined;
  // If the program cannot be read, rendering says why.
  const program = isAbsolute(name) ? await readFile(name, 'latin1').catch(() => undefined) : undefined;
  return { name, args, ...(program !== undefined && { digest: hashText(program) }) };
}

export interface HelmAddition {
  args: string[];
  env?: Record<string, string>;
}

/** Calls `render` with what makes Helm run the post-renderer. Helm 4 takes only a plugin, so it gets one for a path. */
export async function withPostRenderer<T>(
  postRenderer: PostRenderer | undefined,
  attempt: Attempt,
  render: (addition: HelmAddition) => Promise<T>,
): Promise<T> {
  if (!postRenderer) return render({ args: [] });
  const { name, args } = postRenderer;
  if (!isAbsolute(name)) {
    return render({ args: [`--post-renderer=${name}`, ...args.map((each) => `--post-renderer-args=${each}`)] });
  }
  const isHelm3 = (await runHelm(attempt, { args: ['version', '--short'] })).startsWith('v3.');
  const script = `#!/bin/sh\ncd ${shellWord(dirname(name))} && exec ${[name, ...args].map(shellWord).join(' ')}\n`;
  const plugin = { apiVersion: 'v1', type: 'postrenderer/v1', name: PLUGIN, version: '1.0.0', runtime: 'subprocess' };
  const runtimeConfig = { platformCommand: [{ command: '${HELM_PLUGIN_DIR}/run' }] };
  const files: FileBundle = {
    ...bundleOf({ [`${PLUGIN}/plugin.yaml`]: JSON.stringify({ ...plugin, runtimeConfig }) }),
    [`${PLUGIN}/run`]: { base64: Buffer.from(script).toString('base64'), executable: true },
  };
  return withScratchFolder(files, (folder) =>
    render(
      isHelm3
        ? { args: [`--post-renderer=${join(folder, PLUGIN, 'run')}`] }
        : { args: [`--post-renderer=${PLUGIN}`], env: { HELM_PLUGINS: folder } },
    ),
  );
}

/** The provider of a worker that may run no programs. Everything that could render a release refuses one that has any. */
export function refusingPostRenderers<Source>(provider: Provider<Source, ReleaseSpec>): Provider<Source, ReleaseSpec> {
  const { open, apply } = provider;
  const refuse = ({ name, spec }: { name: string; spec: ReleaseSpec }): void => {
    if (spec.postRenderer) throw new PermanentError(`${name}: ${REFUSAL}`);
  };
  return {
    ...provider,
    open:
      open &&
      ((heads, context) => {
        heads.forEach(refuse);
        return open(heads, context);
      }),
    apply(step) {
      refuse(step);
      return apply(step);
    },
  };
}
