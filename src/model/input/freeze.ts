// A frozen item has its parameters filled in, so that it means the same among any other parameters.

import { isJsonObject, type Json, type JsonObject } from '../core/index.js';
import type { WrittenItem } from './flatten-declare.js';
import { itemFieldsSchema, SUB_INSTALLATION } from './installation.js';
import { type ImportHandling, substituteParameters } from './parameters.js';
import { escapePlaceholders, LATER } from './template.js';

/** One entry of a list of items. `written` is undefined if it is switched off. */
export interface Listing {
  name: string;
  item: JsonObject;
  parameters: JsonObject;
  written: WrittenItem | undefined;
}

/** The items of a level that `declareLevel` has found valid. */
export function listingsOf(items: Json | undefined, level: WrittenItem['children']): Listing[] {
  const { parameters = {}, items: written = [] } = level ?? {};
  const byIndex = new Map(written.map((each) => [each.at.at(-1), each]));
  return (Array.isArray(items) ? (items as JsonObject[]) : []).map((item, index) => ({
    name: String(substituteParameters(item.name ?? '', parameters, ignore)),
    item,
    parameters,
    written: byIndex.get(index),
  }));
}

export function listingsIn({ written }: Listing): Listing[] {
  if (!written?.children) return [];
  const { content, items } = written.spec as JsonObject;
  return listingsOf(isJsonObject(content) ? content.items : items, written.children);
}

// A bad placeholder stays in the text, and is reported when the result is flattened.
const ignore = (): void => {};
const LEAVE: ImportHandling = { resolve: () => LATER, resolveSecret: () => LATER, again: true };

const fill = (value: Json, parameters: JsonObject): Json => substituteParameters(value, parameters, ignore, LEAVE);

/** The fields that items of all types have. */
export function frozenFields({ item, parameters, written }: Listing): JsonObject {
  const fields = Object.entries(item).filter(([key]) => Object.hasOwn(itemFieldsSchema.shape, key));
  return { ...(fill(Object.fromEntries(fields), parameters) as JsonObject), when: written !== undefined };
}

export const frozenContext = ({ written }: Listing): JsonObject =>
  written?.children?.context === undefined ? {} : { context: escapePlaceholders(written.children.context) };

/** `defaults` has, by type, the fields that a spec gets unless it sets them. */
export function freeze(entry: Listing, defaults: Record<string, JsonObject> = {}): JsonObject {
  const { written, parameters } = entry;
  const fields = frozenFields(entry);
  if (!written) return { ...fields, [SUB_INSTALLATION]: {} };
  if (written.children) {
    const items = listingsIn(entry).map((child) => freeze(child, defaults));
    return { ...fields, [SUB_INSTALLATION]: { ...frozenContext(entry), items } };
  }
  const spec = fill(written.spec, parameters);
  return { ...fields, [written.type]: isJsonObject(spec) ? { ...defaults[written.type], ...spec } : spec };
}
