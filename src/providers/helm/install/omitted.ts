// The objects that an upgrade renders and Helm must not create: Jobs that have run, and Argo CD's delete hooks.
import type { KubeObject } from '../../../kube/index.js';
import { type Edit, idOf } from '../program/post-render.js';
import { amend, readContent, readHistory } from '../release/history.js';
import type { Work } from '../release/work.js';
import { asHelmHooks } from './argo-hooks.js';

export interface Omitted {
  jobs: KubeObject[];
  hooks: KubeObject[];
}

export const omissions = ({ jobs, hooks }: Omitted): Edit[] =>
  [...jobs, ...hooks].map((source) => ({ id: idOf(source), pointers: [], source, omit: true }));

/** Adds the omitted objects to Helm's record of the upgrade, so that plans compare with them and an uninstall finds them. */
export async function recordOmitted(work: Work, { jobs, hooks }: Omitted): Promise<void> {
  const latest = jobs.length + hooks.length > 0 && (await readHistory(work)).at(-1);
  if (!latest) return;
  const content = await readContent(work, latest);
  const manifest = [content.manifest ?? '', ...jobs.map((job) => `${JSON.stringify(job)}\n`)].join('\n---\n');
  await amend(work, latest, {
    content: { ...content, manifest, hooks: [...(content.hooks ?? []), ...asHelmHooks(hooks)] },
  });
}
