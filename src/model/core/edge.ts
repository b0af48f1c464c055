/** "This item depends on the item with key `to`": it is applied after that one and deleted before it. */
export interface Edge {
  to: string;
  /**
   * Left out, a person declared the edge, and a cycle of such edges is an input error. Inferred edges give way in a
   * cycle, a guess before a reference. A guess orders but holds nothing.
   */
  inferred?: 'reference' | 'guess';
  /** A declared edge that holds nothing: `optional`, a sync wave, a change rule. */
  optional?: true;
  /** Left out, the edge orders both phases. */
  only?: 'apply' | 'delete';
  /** Shown in plans, as in "mounts it as volume config". */
  why?: string;
  /** The key that the edge was for, where that is of a thing inside `to`. */
  inner?: string;
  /** On a recorded edge that the file has dropped: the last generation that declared it. */
  until?: number;
}

export const holds = (edge: Edge): boolean => edge.inferred !== 'guess' && !edge.optional && edge.only !== 'apply';
