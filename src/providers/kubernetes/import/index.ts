import * as z from 'zod';
import {
  clustersOf,
  type InputObject,
  type ItemTarget,
  KubeconfigError,
  type LiveObject,
  learnKinds,
  type ObjectSpec,
  objectKey,
  refOf,
  targetFor,
} from '../../../kube/index.js';
import { type Edge, type JsonObject, MultiMap } from '../../../model/core/index.js';
import type { ExpandContext, Expansion } from '../../../model/input/index.js';
import { foundOf } from '../handle.js';
import { linkObjects } from '../input/link.js';
import { readCliUtilsInventory } from './cli-utils.js';
import { SourceError, type ToolInventory, type ToolPlace } from './inventory.js';
import { readKappApp } from './kapp.js';
import { kappLabelFacts } from './kapp-labels.js';
import { liveCarrier, readKustomizeInventory } from './kustomize.js';
import { manifestOf } from './manifest.js';

const name = z.string().min(1);
const sourceSchema = z.union([
  z.strictObject({ from: z.literal('kapp'), app: name }),
  z.strictObject({ from: z.literal('cli-utils'), inventory: name }),
  z.strictObject({ from: z.literal('kustomize'), configMap: name }),
  z.strictObject({ from: z.literal('kustomize'), objects: z.array(z.record(z.string(), z.json())) }),
]);

const SOURCES =
  'The source of an import is { from: "kapp", app }, { from: "cli-utils", inventory }, ' +
  '{ from: "kustomize", configMap } or { from: "kustomize", objects }';

/** The live objects that another tool manages, with the order that they imply. Changes nothing in the cluster. */
export async function discoverObjects(source: JsonObject, context: ExpandContext): Promise<Expansion<ObjectSpec>> {
  try {
    const target = await targetFor(undefined, context);
    const { connection, namespace } = target;
    if (!connection) throw new SourceError('An import needs a cluster');
    return await thingsOf(await readInventory(source, { connection, namespace }), target, context);
  } catch (error) {
    if (!(error instanceof SourceError || error instanceof KubeconfigError)) throw error;
    return { things: [], problems: [{ message: error.message }] };
  }
}

async function readInventory(given: JsonObject, site: ToolPlace): Promise<ToolInventory> {
  const source = sourceSchema.safeParse(given).data;
  if (!source) throw new SourceError(SOURCES);
  if (source.from === 'kapp') return readKappApp(source.app, site);
  if (source.from === 'cli-utils') return readCliUtilsInventory(source.inventory, site);
  return readKustomizeInventory(
    'objects' in source ? source.objects : [await liveCarrier(source.configMap, site)],
    site,
  );
}

async function thingsOf(
  inventory: ToolInventory,
  target: ItemTarget,
  plan: ExpandContext,
): Promise<Expansion<ObjectSpec>> {
  const { cluster, context } = target;
  // Two API groups can serve one object.
  const byUid = new Map(inventory.objects.map((live) => [live.metadata.uid, live]));
  const keyOf = (live: LiveObject): string =>
    objectKey(refOf({ cluster, object: byUid.get(live.metadata.uid) ?? live }));
  const declared = [...byUid.values()].map((live): InputObject => {
    const facts = { viaDefault: true, ...kappLabelFacts(live) };
    return { key: keyOf(live), ref: refOf({ cluster, object: live }), object: manifestOf(live), context, facts };
  });
  const kinds = await learnKinds(
    declared.map(({ object }) => ({ object, target })),
    plan,
  );
  // An import deletes nothing, so all recorded keys are passed as kept.
  const linked = await linkObjects(declared, kinds, [...plan.recorded.keys()], plan);

  const listed = new MultiMap<Edge>();
  for (const { from, to } of inventory.references ?? []) {
    listed.add(keyOf(from), {
      to: keyOf(to),
      inferred: 'reference',
      why: "kustomize's inventory lists it as a referrer",
    });
  }
  const lives = new Map([...byUid.values()].map((live) => [keyOf(live), live]));
  const things = linked.things.map((thing) => {
    const { metadata } = lives.get(thing.key) as LiveObject;
    const edges = [...(thing.edges ?? []), ...listed.at(thing.key)];
    return { ...thing, ...foundOf(refOf(thing.spec), metadata), edges };
  });
  // An invalid annotation on a live object is only a note: it must not block the import.
  const faults = (linked.problems ?? []).map(({ message }) => message);
  const notes = [...inventory.notes, ...(linked.notes ?? []), ...faults];
  return { things, groups: linked.groups, clusters: await clustersOf([target], [], plan), notes };
}
