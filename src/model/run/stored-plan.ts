import type { DeclaredThing, Edge, ThingRecord } from '../core/index.js';
import type { Found, Options } from '../input/index.js';
import type { ApplyAction, Phase, StepNode } from '../plan/index.js';
import type { PassKind } from './activities.js';
import type { InstallationState } from './events.js';
import type { RunReport } from './report.js';

export interface ApplyStep {
  item: DeclaredThing;
  action: ApplyAction;
  arrival?: Arrival;
}

/** A committed plan: what the steps of one pass need. A workflow carries only its hash. */
export interface StoredPlan {
  kind: PassKind;
  generation: number;
  options: Pick<Options, 'attempts' | 'timeout' | 'noWait' | 'adopt' | 'destroy'>;
  /** Whole, and without the outcomes of this pass. */
  report: RunReport;
  graphs: Record<Phase, StepNode[]>;
  /** By node of the apply graph. */
  applies: (ApplyStep | null)[];
  /** By node of the delete graph: the orphan's key, or nothing. */
  orphans: string[];
  /** The nodes of orphaned groups that nothing holds. */
  looseGroups: number[];
  /** The edges that records are left with once the applies are ready. */
  finalEdges: [key: string, edges: Edge[]][];
  /** The hash of its `Background`. */
  background: string;
}

/** What only a later pass needs, kept apart so that steps do not load it. */
export interface Background {
  state: InstallationState;
  records: ThingRecord[];
  declaredKeys: string[];
  moves: [from: string, to: string][];
}

/** How a thing that exists already enters the inventory. */
export interface Arrival {
  /** Nobody claimed it, and `--adopt` takes it over. */
  adopted?: true;
  found: Found;
}
