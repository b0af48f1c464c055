import type { Json, JsonPath, OnOrphan, Problem } from '../core/index.js';

/** A declared item of the file, with parameters substituted. `${{ imports.x }}` is still in its spec. */
export interface FlatItem<Spec = Json> {
  /** `parent/child`. Empty for the plain manifests of an installation that has no file of its own. */
  path: string;
  /** A provider's type, or `installation`: then it has no spec and its children name it as their `parent`. */
  type: string;
  spec: Spec;
  /** Where the item is in the installation's JSON, and where its spec is. */
  at: JsonPath;
  specAt: JsonPath;
  parent?: string;
  /** Its own `dependsOn` and imports. A parent's needs are not repeated on its children. */
  needs: Need[];
  /** The imports that it can use, each followed down to the item, never a sub-installation, whose output has it. */
  imports: Record<string, { item: string; path: JsonPath }>;
  id?: string;
  /** Former paths, those that follow from a parent's `movedFrom` included. */
  movedFrom: string[];
  /** These four are inherited from the parent unless the item sets them. */
  context?: string;
  onOrphan?: OnOrphan;
  attempts?: number;
  timeoutMs?: number;
}

/** A need whose target `when` has switched off, or that is optional and undeclared, is left out. */
export interface Need {
  /** The target's path. Where it is not declared, the inventory has to know it. */
  path: string;
  optional?: true;
  /** As in "imports dbUrl". */
  why?: string;
  at: JsonPath;
}

export interface FlatInstallation {
  name: string;
  /** The top-level parameters in effect. */
  parameters: Record<string, Json>;
  /** Parents come before their children. Items with problems are kept where they can be, to find further problems. */
  items: FlatItem[];
  problems: Problem[];
}
