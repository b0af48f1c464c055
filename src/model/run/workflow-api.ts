import type { JsonObject, Problem } from '../core/index.js';
import type { OptionsInput } from '../input/index.js';
import type { RunReport, SignalReport } from './report.js';
import type {
  GraphView,
  HistoryEntry,
  InstallationSummary,
  ListFilter,
  RevisionDiff,
  RevisionSummary,
  WhyView,
} from './views.js';

export const RECONCILE_WORKFLOW = 'reconcile';
export const REQUEST_WORKFLOW = 'coppiceRequest';
export const STATUS_QUERY = 'status';
/** Sent by a queued run to the run that has the lease, if that one can only wait for a person. */
export const SUPERSEDE_SIGNAL = 'supersede';
export const SEARCH_ATTRIBUTES = { installation: 'CoppiceInstallation', state: 'CoppiceState' } as const;

/** A namespace may have the two above and lack these. */
export const ATTRIBUTION_ATTRIBUTES = {
  labels: 'CoppiceLabels',
  reason: 'CoppiceReason',
  sender: 'CoppiceSender',
} as const;

const ID_PREFIX = 'coppice-';
// Temporal on PostgreSQL takes ids of up to 255 bytes.
const NAME_IN_ID = 100;

/** The installation's name as it appears in the ids of its workflows. */
export const labelOf = (installation: string): string =>
  String(installation)
    .slice(0, NAME_IN_ID)
    .replace(/[^\w.-]/g, '_');

export const workflowIdOf = (installation: string, unique: string): string =>
  `${ID_PREFIX}${labelOf(installation)}-${unique}`;

/** Whether the workflow may be a run of the installation. A run that was started without the client can have any id. */
export const mayBeRunOf = (installation: string, workflowId: string): boolean =>
  workflowId.startsWith(workflowIdOf(installation, '')) || !workflowId.startsWith(ID_PREFIX);

/** The type of the failure that a step gets once its run has lost the lease. */
export const LEASE_LOST = 'LeaseLost';

/**
 * Compressed and sealed JSON, in base64. An input may name pieces that the store has, in place of its large values. A
 * parcel that is too large for a payload is stored in parts, and only their hashes are sent.
 */
export type Parcel = { packed: string } | { parts: string[] };

/** The size of a parcel's part in base64 characters. It leaves room for other fields in a Temporal payload. */
export const PART_SIZE = 1_500_000;

export interface ReconcileInput {
  installation: { name: string; [field: string]: unknown };
  options?: OptionsInput;
  /** The installation and its parameters, which may be large or secret. If set, `installation` has only its name. */
  parcel?: Parcel;
}

export interface ParcelContent {
  installation: ReconcileInput['installation'];
  options: Pick<OptionsInput, 'parameters' | 'set' | 'readFrom'>;
  /** Ties the parcel to its workflow and to the rest of its input. */
  stamp?: { hash: string; id: string; at: number };
}

export interface StatusAnswer extends RunReport {
  /** The last few signals, so that each of several senders can find what became of its own. */
  signals?: SignalReport[];
}

interface Note {
  reason?: string;
  sender?: string;
}

/** What a client can ask of the store, which only workers reach, and the answer to each. */
export interface Requests {
  list: [ListFilter, InstallationSummary[]];
  status: [{ installation: string }, RunReport];
  report: [{ workflowId: string }, RunReport];
  currentRun: [{ installation: string }, { workflowId: string; runId: string }];
  history: [{ installation: string; limit?: number }, HistoryEntry[]];
  graph: [{ installation: string }, GraphView];
  why: [{ installation: string; thing: string }, WhyView];
  revisions: [{ installation: string }, RevisionSummary[]];
  diff: [{ installation: string; from: number; to?: number }, RevisionDiff];
  outputs: [{ installation: string; masked?: boolean; inClear?: boolean }, { outputs: JsonObject }];
  /** Ends a run of another Temporal that waits for a person. */
  cancelElsewhere: [{ installation: string } & Note, RunReport];
  forget: [{ installation: string; items: string[] } & Note, string[]];
  import: [
    { installation: string; type: string; source: Parcel; namespace?: string; context?: string } & Note,
    { items: string[]; notes: string[] },
  ];
  /** Takes a list of hashes, and answers with the places in it of the pieces that the store does not have whole. */
  findPieces: [{ hashes: Parcel }, number[]];
  /** Takes a list of texts, and answers with their number. */
  putPieces: [{ pieces: Parcel }, number];
  putPart: [{ part: string }, string];
  getPart: [{ hash: string }, string];
}

export type RequestKind = keyof Requests;
export type Request<Kind extends RequestKind = RequestKind> = Requests[Kind][0] & {
  kind: Kind;
  /** From a client with a key: the sealed stamp of the other fields. */
  seal?: string;
};

export type Refusal = { error: 'unknown-installation' | 'no-run'; message: string } | { problems: Problem[] };

export type Answer = { value: JsonObject[string] } | { parcel: Parcel } | Refusal;
