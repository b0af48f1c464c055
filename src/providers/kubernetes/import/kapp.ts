import * as z from 'zod';
import { ignoring, kindName, type LiveObject, parseAs, type Resource, textAt } from '../../../kube/index.js';
import { CONFIG_MAP, mapReads, SourceError, type ToolInventory, type ToolPlace, typed } from './inventory.js';

const appRecord = z.object({
  labelKey: z.string().min(1),
  labelValue: z.string().min(1),
  /** Every kind that the app has had. Old versions of kapp leave it out. */
  usedGKs: z.array(z.object({ Group: z.string().default(''), Kind: z.string() })).nullish(),
});

/** The objects that kapp itself applied for an app. */
export async function readKappApp(app: string, site: ToolPlace): Promise<ToolInventory> {
  const { connection, namespace } = site;
  const record =
    (await connection.get(CONFIG_MAP, { namespace, name: `${app}.apps.k14s.io` })) ??
    (await connection.get(CONFIG_MAP, { namespace, name: app }));
  const spec = parseAs(appRecord, textAt(record, 'data.spec'));
  if (!spec) {
    throw new SourceError(`Namespace ${namespace} has no kapp app ${app}. Find its namespace with "kapp list -A"`);
  }

  const used = spec.usedGKs?.map(({ Group, Kind }) => ({ group: Group, kind: Kind }));
  const notes: string[] = [];
  const resources = used
    ? await mapReads(used, (kind) => connection.discovery.anyVersion(kind))
    : await allKinds(site, notes);
  const labelSelector = `${spec.labelKey}=${spec.labelValue}`;
  const unread: string[] = [];
  const lists = await mapReads(resources, async (resource) => {
    if (!resource?.verbs.includes('list')) return [];
    const everywhere = await connection.list(resource, { labelSelector }).catch(ignoring(403));
    if (!everywhere) unread.push(kindName(resource));
    const found = everywhere ?? (await connection.list(resource, { labelSelector, namespace }).catch(ignoring(403)));
    return (found ?? []).filter((live) => wasApplied(live, resource)).map((live) => typed(live, resource));
  });
  if (unread.length > 0) {
    const kinds = unread.sort().join(', ');
    notes.push(`These kinds may not be listed in the whole cluster, so objects of them may be missing: ${kinds}`);
  }
  notes.push(
    `kapp still has its record of ${app}. Delete its ConfigMaps by hand: "kapp delete" would delete the objects`,
  );
  return { objects: lists.flat(), notes };
}

async function allKinds({ connection }: ToolPlace, notes: string[]): Promise<Resource[]> {
  const { resources, down } = await connection.discovery.catalogue();
  for (const { reason } of down) notes.push(`Objects may be missing: ${reason}`);
  return resources;
}

/**
 * Whether kapp applied this object itself. Controllers copy kapp's label to the children that they create, but a
 * child's identity annotation then names its parent.
 */
function wasApplied({ metadata }: LiveObject, { group, kind }: Resource): boolean {
  const identity = metadata.annotations?.['kapp.k14s.io/identity'];
  return identity?.startsWith(`v1;${metadata.namespace ?? ''}/${group}/${kind}/${metadata.name};`) ?? false;
}
