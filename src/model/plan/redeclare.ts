import { at, type DeclaredThing, type Edge, type ThingRecord, withFields } from '../core/index.js';

const sameKind = (a: Edge, b: Edge): boolean =>
  a.inferred === b.inferred && a.optional === b.optional && a.only === b.only;

const sameEdge = (a: Edge, b: Edge): boolean =>
  a.to === b.to && sameKind(a, b) && a.why === b.why && a.until === b.until;

export const sameEdges = (a: Edge[], b: Edge[]): boolean =>
  a.length === b.length && a.every((edge, index) => sameEdge(edge, at(b, index)));

/**
 * Updates a survivor's record before its step: it gets the new settings, and has both its old and its new edges until
 * it is applied. A retired one is no longer retired. Returns the same record if nothing differs.
 */
export function redeclare(record: ThingRecord, thing: DeclaredThing, lastDeclared: number): ThingRecord {
  const { name, onOrphan, note, attempts, timeoutMs, graceMs, memberOf, role } = thing;
  const unchanged =
    !record.retired &&
    record.graceMs === graceMs &&
    record.name === name &&
    record.onOrphan === onOrphan &&
    record.note === note &&
    record.attempts === attempts &&
    record.timeoutMs === timeoutMs &&
    record.memberOf === memberOf &&
    record.role === role &&
    sameEdges(record.edges, thing.edges);
  if (unchanged) return record;

  const declared = new Map<string, Edge>();
  for (const edge of thing.edges) declared.set(edge.to, edge);
  const edges = [...thing.edges];
  for (const edge of record.edges) {
    const { to, inferred, optional, only, why, until = lastDeclared } = edge;
    const now = declared.get(to);
    if (!now || !sameKind(now, edge)) edges.push({ to, inferred, optional, only, why, until });
  }
  const settings = { name, onOrphan, note, attempts, timeoutMs, graceMs };
  return withFields(record, { ...settings, memberOf, role, edges, retired: undefined });
}
