import * as z from 'zod';
import { formatItemId, INVENTORY_ANNOTATION, type ItemId, parseItemId } from '../../../formats/common/index.js';
import { annotationsOf, parseAs, textAt } from '../../../kube/index.js';
import type { JsonObject } from '../../../model/core/index.js';
import { CONFIG_MAP, readEntries, SourceError, type ToolInventory, type ToolPlace } from './inventory.js';

const part = z.string().default('');
const referrers = z.array(z.object({ group: part, version: part, kind: part, namespace: part, name: part }));
const listing = z.record(z.string(), referrers.nullable()).nullish();
const annotation = z.strictObject({ current: listing, previous: listing });

export async function liveCarrier(name: string, { connection, namespace }: ToolPlace): Promise<JsonObject> {
  const carrier = await connection.get(CONFIG_MAP, { namespace, name });
  if (!carrier) throw new SourceError(`Namespace ${namespace} has no ConfigMap ${name}. Check the name and -n`);
  return carrier;
}

/** The objects, current and previous, that the Inventory annotation on one of `carriers` lists. */
export async function readKustomizeInventory(carriers: JsonObject[], site: ToolPlace): Promise<ToolInventory> {
  const listed = listedIn(carriers);
  const entries = new Map(listed.map(({ id }) => [identityOf(id), id]));
  const notes: string[] = [];
  const found = await readEntries([...entries.values()], site, notes);
  const live = new Map([...entries.keys()].map((identity, index) => [identity, found[index]]));
  const references = listed.flatMap(({ id, referrers }) =>
    referrers.flatMap((referrer) => {
      const [from, to] = [live.get(identityOf(referrer)), live.get(identityOf(id))];
      return from && to && from !== to ? [{ from, to }] : [];
    }),
  );
  return { objects: found.filter((object) => object !== undefined), references, notes };
}

/** kustomize counts the API version as part of an object's identity, and Kubernetes does not. */
const identityOf = (id: ItemId): string => formatItemId({ ...id, version: '' });

function listedIn(carriers: JsonObject[]): { id: ItemId; referrers: ItemId[] }[] {
  const annotated = carriers.filter((object) => INVENTORY_ANNOTATION in annotationsOf(object));
  const [carrier] = annotated;
  if (!carrier || annotated.length > 1) {
    throw new SourceError(`${annotated.length} objects have the annotation ${INVENTORY_ANNOTATION}. Give exactly one`);
  }
  const where = `${textAt(carrier, 'metadata.name')}: the annotation ${INVENTORY_ANNOTATION}`;
  const inventory = parseAs(annotation, String(annotationsOf(carrier)[INVENTORY_ANNOTATION]));
  if (!inventory) {
    throw new SourceError(
      `${where} is malformed. It is JSON whose "current" and "previous" map ids to their referrers`,
    );
  }
  return [inventory.previous, inventory.current]
    .flatMap((entries) => Object.entries(entries ?? {}))
    .map(([text, referrers]) => {
      const id = parseItemId(text);
      if (!id) throw new SourceError(`${where} has the id "${text}". Write it as group_version_kind|namespace|name`);
      return { id, referrers: referrers ?? [] };
    });
}
