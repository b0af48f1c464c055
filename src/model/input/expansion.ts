import type { Edge, Json, JsonObject, JsonPath, OnOrphan, Problem, ThingRecord } from '../core/index.js';

export interface ExpandContext {
  installation: string;
  /** `-n` and `--context`. */
  namespace?: string;
  context?: string;
  /** For `plan --from`: no server may be asked. */
  offline: boolean;
  /** The installation's inventory, of all types, by key. */
  recorded: ReadonlyMap<string, ThingRecord>;
  /** The recorded specs of these records, in order. */
  specsOf(records: ThingRecord[]): Promise<Json[]>;
}

export interface Thing<Spec> extends Found {
  /** Unique among all types, so it starts with the type. The same key with the same spec twice is one thing. */
  key: string;
  name: string;
  /** The path of the item that it is part of, whose edges and settings it takes. Left out, it stands alone. */
  item?: string;
  spec: Spec;
  at?: JsonPath;
  /** An edge to a key that only a record `covers` leads to that record; an inferred one that leads nowhere is dropped. */
  edges?: Edge[];
  /** Wins over the item's. `note` says why. */
  onOrphan?: OnOrphan;
  note?: string;
  /** Stored in clear: no secret values. */
  facts?: JsonObject;
  /** Where its output sits in the output of an item that has several things, as in `['Service', 'web']`. */
  outputAt?: JsonPath;
}

export interface Expansion<Spec> {
  things: Thing<Spec>[];
  /** Nodes that stand for no real thing. Their keys must be unique to the installation. */
  groups?: { key: string; name: string; edges: Edge[] }[];
  /** Further order among recorded things, from what is live now. It holds nothing; other keys only pass order on. */
  hints?: { from: string; to: string; why: string }[];
  /** The clusters that the items and records speak of. `isDefault`: reached without naming a context. */
  clusters?: { id: string; description: string; isDefault: boolean }[];
  problems?: Problem[];
  notes?: string[];
}

export interface Found {
  /** Stored in clear: no secret values. */
  handle?: Json;
  uid?: string;
  covers?: string[];
  /** It existed already and is only used, so it will never be deleted. */
  borrowed?: boolean;
}

export interface Claim {
  key: string;
  installation: string;
  item: string;
  /** The claim is an orphan's of this run, and due for deletion. */
  due: boolean;
  /** The claim is an orphan's of this run that is to be left in place. */
  abandoning: boolean;
  /** What the item has recorded of itself. */
  uid?: string;
  handle?: Json;
}
