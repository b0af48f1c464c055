import type { DeclaredThing, Json, Problem } from '../core/index.js';
import type { Expansion, FlatItem, Thing } from '../input/index.js';
import type { Hint } from '../plan/index.js';

/** One real thing of the new graph, with all that planning knows of it. */
export interface Declared {
  item: DeclaredThing;
  thing: Thing<unknown>;
  /** What the model needs of the thing's provider. */
  provider: { expand?: unknown; identity?: unknown; footprint?(spec: unknown): Json | undefined };
  /** The items that declare it. There are several if identical copies were merged. */
  owners: FlatItem[];
  /** Its footprint as it was recorded, if a thing that it imports from is being renamed. */
  formerFootprint?: string;
}

/** The new graph. */
export interface Declaration<Entry extends Declared = Declared> {
  things: Map<string, Entry>;
  /** The graph's nodes: the things, then the groups. */
  items: DeclaredThing[];
  moves: Map<string, string>;
  hints: Hint[];
  clusters: NonNullable<Expansion<unknown>['clusters']>;
  notes: string[];
  problems: Problem[];
}

export const keyByPath = (type: string, installation: string, path: string): string =>
  `${type}@${installation}/${path}`;
