/** "This thing depends on the thing with key `to`": it is applied after that one and deleted before it. */
export interface Edge {
  to: string;
  /**
   * Undefined if a person declared the edge; a cycle of such edges is an input error. An inferred edge is dropped to
   * break a cycle, a guess before a reference. A guess sets the order and never keeps an orphan from being deleted.
   */
  inferred?: 'reference' | 'guess';
  /** A declared edge that only sets the order: an `optional` dependency, a sync wave or a change rule. */
  optional?: true;
  /** Undefined if the edge orders both applies and deletions. */
  only?: 'apply' | 'delete';
  /** Shown in plans, as in "mounts it as volume config". */
  why?: string;

  /** On a recorded edge that the file has dropped: the last generation that declared it. */
  until?: number;
}

/** Whether the edge keeps its target from being deleted for as long as its source stays. */
export const holds = (edge: Edge): boolean => edge.inferred !== 'guess' && !edge.optional && edge.only !== 'apply';

/** How firm an edge is. Of the edges in a cycle, the one with the lowest rank is dropped. */
export const EDGE_RANK = { guess: 0, reference: 1, declared: 2 };

/** What these edges say of deletions, and no more. */
export const forDeletion = (edges: Edge[]): Edge[] =>
  edges.filter(({ only }) => only !== 'apply').map((edge) => ({ ...edge, only: 'delete' }));
