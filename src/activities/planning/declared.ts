import type { DeclaredThing, Problem } from '../../model/core/index.js';
import type { Expansion, FlatItem, Thing } from '../../model/input/index.js';
import type { Hint } from '../../model/plan/index.js';
import type { Member, Provider } from '../../providers/contract/index.js';

/** One real thing of the new graph, with all that planning knows of it. */
export interface Declared {
  item: DeclaredThing;
  thing: Thing<unknown> & Partial<Member>;
  provider: Provider;
  /** The text of its spec's blob. */
  specText: string;
  /** The items that declare it. There are several if identical copies were merged. */
  owners: FlatItem[];
  /** Its footprint as it was recorded, if a thing that it imports from is being renamed. */
  formerFootprint?: string;
}

/** The new graph. */
export interface Declaration {
  things: Map<string, Declared>;
  /** The graph's nodes: the things, then the groups. */
  items: DeclaredThing[];
  moves: Map<string, string>;
  hints: Hint[];

  clusters: NonNullable<Expansion<unknown>['clusters']>;
  notes: string[];
  problems: Problem[];
}
