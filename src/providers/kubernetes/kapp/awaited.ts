// Objects marked `kapp.k14s.io/exists` or `noop` belong to someone else, so they must not be claimed under their own key.
import * as z from 'zod';
import { connectTo, type InputObject, locate, type ObjectSpec, objectName, refOf } from '../../../kube/index.js';
import type { Edge } from '../../../model/core/index.js';
import type { ExpandContext, Expansion, Thing } from '../../../model/input/index.js';
import { defineProvider } from '../../contract/index.js';
import { isStub, policyOf } from '../policies.js';

const AWAITED_TYPE = 'kubernetes-awaited';

/** Waits until an object exists. It never writes or deletes one. */
export const kubernetesAwaited = defineProvider<never, ObjectSpec>({
  type: AWAITED_TYPE,
  internal: true,
  quick: true,
  schema: z.never(),
  expand: async () => ({ things: [] }),
  async apply({ spec, signal, exported }) {
    const connection = await connectTo(spec, signal);
    // The object, or the CRD of its kind, may have been created since discovery was last read.
    connection.discovery.forget();
    const found = await locate(connection, refOf(spec), signal);
    if (!found) return { pending: 'it does not exist yet, and something else has to create it' };
    return exported ? { output: found.live } : {};
  },
  delete: async () => 'gone',
});

/**
 * Leaves out the `noop` objects, and `exists` stubs of objects that the input declares already. One that is in
 * the inventory stays, since leaving it out would delete it.
 */
export function withoutStubs(objects: InputObject[], { recorded }: ExpandContext): InputObject[] {
  if (!objects.some(isStub)) return objects;
  const taken = new Set(objects.filter((each) => !isStub(each)).map(({ key }) => key));
  return objects.filter((each) => {
    if (!isStub(each)) return true;
    const stays = !taken.has(each.key) && (policyOf(each) === 'exists' || recorded.has(each.key));
    if (stays) taken.add(each.key);
    return stays;
  });
}

/** Turns the things of `exists` stubs into awaited ones with keys of their own, and leads the edges to them there. */
export function withAwaited(expansion: Expansion<ObjectSpec>, plan: ExpandContext): Expansion<ObjectSpec> {
  const stubs = new Set(expansion.things.filter(({ type, spec }) => !type && isStub(spec)).map(({ key }) => key));
  if (stubs.size === 0) return expansion;
  const isAwaited = (key: string): boolean => stubs.has(key) && !plan.recorded.has(key);
  const keyOf = (key: string): string => `${AWAITED_TYPE}:${plan.installation}/${key}`;
  // A guess could make the controller that creates the object wait for it.
  const redirect = (edges: Edge[] = []): Edge[] =>
    edges.flatMap((edge) => {
      if (!isAwaited(edge.to)) return edge;
      return edge.inferred === 'guess' && !edge.optional ? [] : { ...edge, to: keyOf(edge.to) };
    });
  const convert = (thing: Thing<ObjectSpec>): Thing<ObjectSpec> => {
    const linked = { ...thing, edges: redirect(thing.edges) };
    if (!stubs.has(thing.key)) return linked;
    const left = { ...linked, onOrphan: 'abandon' as const, note: 'it is marked as belonging to something else' };
    if (!isAwaited(thing.key)) return left;
    const name = [thing.item, 'Awaited', objectName(refOf(thing.spec))].filter(Boolean).join('/');
    return { ...left, type: AWAITED_TYPE, key: keyOf(thing.key), name };
  };
  const groups = expansion.groups?.map((group) => ({ ...group, edges: redirect(group.edges) }));
  return { ...expansion, things: expansion.things.map(convert), groups };
}
