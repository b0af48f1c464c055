// Answers for people: why a terminating object is still there, and how an object is tied to the others.
import type { Finalizer } from '../../model/core/index.js';
import type { Ties } from '../../model/plan/index.js';
import type { Connection } from '../api/connection.js';
import { contentsOf } from '../delete/cascade.js';
import { surveySince } from '../delete/gate.js';
import { type Located, locate } from '../live/locate.js';
import { type Entry, entryOf, nameOf, stubOf, uidOf } from '../live/scene.js';
import { isContainer } from '../objects/kinds.js';
import { type ObjectRef, objectName } from '../objects/object.js';
import { controllersOf, foreignFinalizers } from './controllers.js';
import { type LiveNeed, neededBy, needsOf } from './needs.js';
import { Survey } from './survey.js';
import { type Taken, takenBy } from './takes.js';
import { isRunning } from './workloads.js';

const FRESH_MS = 5000;

/** The object's foreign finalizers with their controllers. Undefined if the account cannot tell. */
export async function finalizersOf(
  connection: Connection,
  cluster: string,
  { resource, live }: Located,
): Promise<Finalizer[] | undefined> {
  if (foreignFinalizers(live.metadata).length === 0) return [];
  const scene = await surveySince(connection, cluster, Date.now() - FRESH_MS).read(['controllers']);
  const found = [...controllersOf(scene, entryOf(cluster, resource, live))].map(
    ([name, { best, isWeak }]): Finalizer => {
      const workloads = isWeak ? [] : best.map(({ workload }) => workload);
      const workload = workloads.find(isRunning) ?? workloads[0];
      return workload
        ? { name, controller: nameOf(workload), isRunning: isRunning(workload) }
        : { name, isRunning: false };
    },
  );
  return scene.gaps.length > 0 && found.some(({ controller }) => !controller) ? undefined : found;
}

const HOW: Record<Taken['how'], (parent: string) => string> = {
  owned: (parent) => `it has ${parent} as an owner`,
  registered: (parent) => `${parent} registered it for itself`,
  provisioned: (parent) => `its driver deletes it with ${parent}`,
};

/** What these objects of one cluster need, what needs them and what they would take along, apart from each other. */
export async function tiesOf(connection: Connection, cluster: string, refs: ObjectRef[]): Promise<Ties> {
  const stubs = refs.map(stubOf);
  const survey = new Survey(connection, cluster);
  await survey.read(['controllers']);
  const scene = await survey.around(stubs);
  const roots = stubs.map((stub) => scene.get(stub.key) ?? stub);
  const taken = roots.flatMap((root) => takenBy(scene, root));
  const parts = [...roots, ...taken.map(({ entry }) => entry)];
  const inside = new Set(parts.map(({ key }) => key));
  const isSubject = (entry: Entry): boolean => roots.length === 1 && entry.key === roots[0]?.key;
  const tie = (other: Entry, own: Entry, { why }: LiveNeed, word: string): Ties['needs'] =>
    inside.has(other.key) || !uidOf(other)
      ? []
      : [{ key: other.key, item: nameOf(other), reason: isSubject(own) ? why : `${why} (${word} ${nameOf(own)})` }];
  const contents = (await Promise.all(refs.filter(isContainer).map((ref) => tiesOfContents(connection, ref)))).flat();
  return {
    needs: parts.flatMap((part) => needsOf(scene, part).flatMap((need) => tie(need.to, part, need, 'by'))),
    neededBy: [
      ...contents,
      ...parts.flatMap((part) => neededBy(scene, part).flatMap((need) => tie(need.from, part, need, 'for'))),
    ],
    takes: taken.map(({ entry, parent, how }) => ({
      key: entry.key,
      item: nameOf(entry),
      reason: HOW[how](nameOf(parent)),
    })),
  };
}

async function tiesOfContents(connection: Connection, container: ObjectRef): Promise<Ties['neededBy']> {
  const found = await locate(connection, container);
  const contents = found ? await contentsOf(connection, container, found.live) : [];
  return contents.map(({ key, ref }) => ({ key, item: objectName(ref), reason: `is in ${objectName(container)}` }));
}
