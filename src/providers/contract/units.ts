// For things that have members, as a Helm release has objects. model/core/units.ts describes the graph of a unit.

import type { DeclaredThing, Edge, JsonPath } from '../../model/core/index.js';
import type { ContentChange, ExpandContext, Expansion, Thing } from '../../model/input/index.js';
import type { Observation } from './results.js';

/** A declared thing whose members are asked for. */
export interface Head<Spec> {
  key: string;
  name: string;
  at?: JsonPath;
  spec: Spec;
  /** The spec with its imports and secrets as they are now. Undefined if one has no value, or if this plan leaves the thing as it is. */
  resolved: Spec | undefined;
  /** This plan does not apply the thing, so nothing need be said of it. */
  isLeft?: boolean;
  /** The values that were filled in, to be masked. */
  filledIn: string[];
  /** The values of the secret parameters that the spec has in it. */
  secrets: string[];
}

export interface OpenContext extends ExpandContext {
  isRollback: boolean;
  /** `--adopt` was given. */
  adopt: boolean;
  /** The id of the store. */
  store: string;
  /** Loads the declared things of a type. Members are not among them. */
  declaredOf(type: string): Promise<{ key: string; spec: unknown; item?: string }[]>;
}

/** A thing that belongs to the head `memberOf`, whose settings and dependencies it gets. A base has the head's spec. */
export interface Member extends Omit<Thing<unknown>, 'type' | 'item' | 'at'>, Pick<DeclaredThing, 'role' | 'digest'> {
  type: string;
  memberOf: string;
  /** What the store keeps in place of `spec`, and what steps get. */
  recordedSpec?: unknown;
  /** The values to mask in what a plan says of it. */
  secrets?: string[];
  /** Its spec depends on what is in the cluster, which earlier steps may change. */
  isTentative?: boolean;
  /** If another item declares it too, the first declaration serves both. */
  isShareable?: boolean;
  /** For a base: the keys of what its step may create besides its own thing. */
  creates?: string[];
  /** For a member that is found: it was someone else's, so a rollback leaves it in place. */
  isAdopted?: boolean;
}

/** Edges that follow from members, by the key of the thing or group that they start from. */
export type MoreEdges = ReadonlyMap<string, Edge[]>;

/** The members of one provider's things. */
export interface Opening extends Pick<Expansion<unknown>, 'groups' | 'hints' | 'notes' | 'problems'> {
  members: Member[];
  edges?: MoreEdges;
  /** The heads whose ordinary members cannot be told yet. They keep those that are recorded. */
  unknown?: string[];
  /** What was seen of the heads. It takes the place of `observe`. */
  observations?: ReadonlyMap<string, Observation>;
  /** By the key of a head, what its apply does to objects that are no ordinary members. */
  changes?: ReadonlyMap<string, ContentChange[]>;
  /** Members that exist and have no record, such as those of an earlier store format, with the edges to and from them. */
  found?: { members: Member[]; edges: MoreEdges };
  /** What the members define and the other items were planned without. The plan is then made again with it. */
  kinds?: ExpandContext['kinds'];
  /** By key, why a recorded member stays in place if it is an orphan. */
  abandoned?: ReadonlyMap<string, string>;
}

/** What the step of a head or a base can do with its unit. */
export interface UnitAccess {
  /** Polls the members that are not ready, and names the first. Throws if one has failed. */
  awaitMembers(): Promise<string | undefined>;
  /** Checks whether all members can be deleted now. Returns why one cannot, or undefined. */
  whyMemberIsHeld(): Promise<string | undefined>;
  /** Whether this plan declares the thing as something other than a hook. */
  isOrdinary(key: string): Promise<boolean>;
  /** Records the object of the declared hook `hookKey`. One that is neither declared nor recorded gets no record. */
  saveHook(hookKey: string, object: Member): Promise<void>;
  /** Drops the record of a hook's object, which is gone. */
  dropHook(key: string): Promise<void>;
}
