import { type DeletionGroups, deletionGroupOf, NO_GROUP } from '../../../model/input/index.js';
import { HELM_MANAGER, type Present } from './present.js';

/** Returns the index of the object's deletion group, or `NO_GROUP`. */
export function groupOf(groups: DeletionGroups | undefined, { ref, live }: Present): number {
  // A selector names the API version of the chart, and the object may have been read in another.
  const written = live.metadata.managedFields?.find(({ manager }) => manager === HELM_MANAGER);
  return deletionGroupOf(groups, { ...ref, apiVersion: written?.apiVersion ?? live.apiVersion });
}

export const isInNoGroup = (groups: DeletionGroups | undefined, object: Present): boolean =>
  groupOf(groups, object) === NO_GROUP;

/** Splits objects by their deletion group, in order. Empty groups, and objects in no group, are left out. */
export function inGroups(groups: DeletionGroups | undefined, objects: Present[]): Present[][] {
  const members: Present[][] = Array.from({ length: groups?.length ?? 1 }, () => []);
  for (const object of objects) members[groupOf(groups, object)]?.push(object);
  return members.filter(({ length }) => length > 0);
}
