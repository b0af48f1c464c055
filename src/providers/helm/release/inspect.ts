import { type Content, type Revision, readContent, type Site } from './history.js';
import { type Member, membersOf } from './manifest.js';
import { findPresent, type Present } from './present.js';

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
