import { objectName } from '../../kube/index.js';
import { type Content, type Revision, readContent, type Site } from './history.js';
import { findPresent, isKept, type Present } from './leaving.js';
import { type Member, membersOf } from './manifest.js';
import type { Work } from './work.js';

/** A revision's objects, as its manifest names them and as they are now. */
export interface Survey {
  revision: Revision;
  content: Content;
  members: Map<string, Member>;
  present: Present[];
  missing: Member[];
}

/** These are cleared away once they have finished, and must not run again for that. */
const runsOnce = ({ ref }: Member): boolean => ref.kind === 'Job' || ref.kind === 'Pod';

export async function survey(site: Site, revision: Revision): Promise<Survey> {
  const content = await readContent(site, revision);
  const members = await membersOf(site, content.manifest);
  const present = await findPresent(site, members.keys());
  const keys = new Set(present.map(({ key }) => key));
  const missing = [...members.values()].filter((member) => !keys.has(member.key) && !runsOnce(member));
  return { revision, content, members, present, missing };
}

const CRD_FILE = /^(charts\/[^/]+\/)*crds\//;

/** What Helm leaves behind by design, so that a plan can say so. */
export async function stayingAfterUninstall(work: Work, { content, present }: Survey): Promise<string[]> {
  const lasting = (content.hooks ?? []).filter(
    ({ events, delete_policies }) => !delete_policies?.includes('hook-succeeded') && !events?.includes('test'),
  );
  const hooks = await membersOf(work, ...lasting.map(({ manifest }) => manifest));
  const hasCrds = Object.keys(work.spec.chartFiles ?? {}).some((path) => CRD_FILE.test(path));
  return [
    ...present.filter((object) => isKept(work, object)).map(({ ref }) => `${objectName(ref)} (kept)`),
    ...[...hooks.values()].map(({ ref }) => `${objectName(ref)} (a hook)`),
    ...(hasCrds ? ["the CRDs in the chart's crds/ folder"] : []),
  ];
}
