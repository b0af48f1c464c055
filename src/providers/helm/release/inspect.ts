import { objectName } from '../../../kube/index.js';
import { isKept } from '../uninstall/leaving.js';
import { type Content, type Revision, readContent, type Site } from './history.js';
import { type Member, membersOf } from './manifest.js';
import { findPresent, type Present } from './present.js';
import type { Work } from './work.js';

/** A revision's objects, as its manifest names them and as they are now. */
export interface Inspection {
  revision: Revision;
  content: Content;
  members: Map<string, Member>;
  present: Present[];
  missing: Member[];
}

/** A Job or Pod may be cleaned up once it has finished. It is not missing then, and must not run again. */
export const runsOnce = ({ ref }: Member): boolean => ref.kind === 'Job' || ref.kind === 'Pod';

export async function inspect(site: Site, revision: Revision): Promise<Inspection> {
  const content = await readContent(site, revision);
  const members = await membersOf(site, content.manifest);
  const present = await findPresent(site, members.keys());
  const keys = new Set(present.map(({ key }) => key));
  const missing = [...members.values()].filter((member) => !keys.has(member.key) && !runsOnce(member));
  return { revision, content, members, present, missing };
}

/** Names what an uninstall will leave in place, so that its plan can say so. */
export async function stayingAfterUninstall(work: Work, { content, present }: Inspection): Promise<string[]> {
  const lasting = (content.hooks ?? []).filter(
    ({ events, delete_policies }) => !delete_policies?.includes('hook-succeeded') && !events?.includes('test'),
  );
  const hooks = await membersOf(work, ...lasting.map(({ manifest }) => manifest));
  const hasCrds = work.handle.crds?.policy !== 'skip' && Boolean(work.handle.crds?.keys.length);
  return [
    ...present.filter((object) => isKept(work, object)).map(({ ref }) => `${objectName(ref)} (kept)`),
    ...[...hooks.values()].map(({ ref }) => `${objectName(ref)} (a hook)`),
    ...(hasCrds ? ["the CRDs in the chart's crds/ folder"] : []),
  ];
}
