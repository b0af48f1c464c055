import type * as model from '../../model/declare/index.js';
import type { Thing } from '../../model/input/index.js';
import type { Member, Provider } from '../../providers/contract/index.js';

/** A declared thing, with what it takes to call its provider and to store it. */
export interface NewThing extends model.Declared {
  thing: Thing<unknown> & Partial<Member>;
  provider: Provider;
  /** The text of its spec's blob. */
  specText: string;
}

export type NewGraph = model.Declaration<NewThing>;
