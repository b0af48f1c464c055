import type { Edge } from '../edge.js';
import { at } from '../graph.js';
import type { Item, ItemRecord } from '../item.js';

const sameEdge = (a: Edge, b: Edge): boolean =>
  a.to === b.to &&
  a.inferred === b.inferred &&
  a.optional === b.optional &&
  a.only === b.only &&
  a.why === b.why &&
  a.until === b.until;

export const sameEdges = (a: Edge[], b: Edge[]): boolean =>
  a.length === b.length && a.every((edge, index) => sameEdge(edge, at(b, index)));

/**
 * The record as a run finds it declared, before any step: with the new settings, and with both its old and its new
 * edges (rule 5). Where nothing differs it is returned as it is.
 */
export function redeclare(record: ItemRecord, item: Item, lastDeclared: number): ItemRecord {
  const { name, onOrphan, note, attempts, timeoutMs } = item;
  const unchanged =
    record.name === name &&
    record.onOrphan === onOrphan &&
    record.note === note &&
    record.attempts === attempts &&
    record.timeoutMs === timeoutMs &&
    sameEdges(record.edges, item.edges);
  if (unchanged) return record;

  const kindOf = (edge: Edge): string => `${edge.inferred} ${edge.optional} ${edge.only} ${edge.to}`;
  const declared = new Set(item.edges.map(kindOf));
  const dropped = record.edges
    .filter((edge) => !declared.has(kindOf(edge)))
    .map((edge) => ({ ...edge, until: edge.until ?? lastDeclared }));
  return { ...record, name, onOrphan, note, attempts, timeoutMs, edges: [...item.edges, ...dropped] };
}
