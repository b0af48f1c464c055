import { type LiveObject, objectName, objectsAt, refOf, textAt } from '../../../kube/index.js';
import {
  CONFIG_MAP,
  type ListedObject,
  readEntries,
  SourceError,
  type ToolInventory,
  type ToolPlace,
  typed,
} from './inventory.js';

const INVENTORY_ID = 'cli-utils.sigs.k8s.io/inventory-id';
const OWNER = 'config.k8s.io/owning-inventory';

/** The objects of a cli-utils inventory: a ConfigMap or kpt's ResourceGroup, by its name or its id. */
export async function readCliUtilsInventory(nameOrId: string, site: ToolPlace): Promise<ToolInventory> {
  const inventory = await findInventory(nameOrId, site);
  const id = inventory.metadata.labels?.[INVENTORY_ID];
  const notes: string[] = [];
  const objects = (await readEntries(entriesOf(inventory), site, notes)).flatMap((live) => {
    if (!live) return [];
    const owner = live.metadata.annotations?.[OWNER] ?? id;
    if (owner === id) return [live];
    notes.push(`${objectName(refOf({ cluster: '', object: live }))} is not imported: inventory ${owner} owns it now`);
    return [];
  });
  notes.push(`${inventory.kind} ${inventory.metadata.name} still lists these objects. Delete it with kubectl`);
  return { objects, notes };
}

async function findInventory(nameOrId: string, { connection, namespace }: ToolPlace): Promise<LiveObject> {
  const resourceGroup = await connection.discovery.anyVersion({ group: 'kpt.dev', kind: 'ResourceGroup' });
  const found: LiveObject[] = [];
  for (const resource of resourceGroup ? [CONFIG_MAP, resourceGroup] : [CONFIG_MAP]) {
    for (const live of await connection.list(resource, { namespace, labelSelector: INVENTORY_ID })) {
      const { name, labels } = live.metadata;
      if (name === nameOrId || labels?.[INVENTORY_ID] === nameOrId) found.push(typed(live, resource));
    }
  }
  const [inventory, another] = found;
  if (inventory && !another) return inventory;
  throw new SourceError(
    another
      ? `${nameOrId} fits ${found.map(({ kind, metadata }) => `${kind} ${metadata.name}`).join(' and ')}. ` +
          'Give a name that only one has, or delete the one that is out of date'
      : `Namespace ${namespace} has no inventory with the name or id ${nameOrId}. Look for the label ${INVENTORY_ID}`,
  );
}

function entriesOf(inventory: LiveObject): ListedObject[] {
  if (inventory.kind === 'ResourceGroup') {
    return objectsAt(inventory, 'spec.resources').map((entry) => ({
      group: textAt(entry, 'group'),
      kind: textAt(entry, 'kind'),
      namespace: textAt(entry, 'namespace'),
      name: textAt(entry, 'name'),
    }));
  }
  return Object.keys(objectsAt(inventory, 'data')[0] ?? {}).map((key) => {
    const [, namespace = '', name, group = '', kind] = /^([^_]*)_(.+)_([^_]*)_([^_]+)$/.exec(key) ?? [];
    // A ConfigMap's key cannot contain the colon that RBAC names may have.
    if (name && kind) return { group, kind, namespace, name: name.replaceAll('__', ':') };
    const where = `ConfigMap ${inventory.metadata.name}`;
    throw new SourceError(
      `${where} has the entry "${key}", which is not namespace_name_group_kind. Correct or remove it`,
    );
  });
}
