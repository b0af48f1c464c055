import type { Json, JsonObject, JsonPath, OnOrphan, Problem } from '../core/index.js';

/** A declared item of the file, with parameters substituted. `${{ imports.x }}` is still in its spec. */
export interface FlatItem<Spec = Json> {
  /** `parent/child`. Empty for the plain manifests of an installation that has no file of its own. */
  path: string;
  /** A provider's type, or `installation`. A sub-installation has no spec, and is the `parent` of its children. */
  type: string;
  spec: Spec;
  /** The paths of the item and of its spec in the installation's JSON, for error messages. */
  at: JsonPath;
  specAt: JsonPath;
  parent?: string;
  /** The dependencies from the item's own `dependsOn` and `imports`. Those of its parent are not repeated here. */
  needs: Need[];
  /**
   * For each import, the item that produces the value (never a sub-installation) and the value's path in its output.
   */
  imports: Record<string, { item: string; path: JsonPath }>;
  /** Its spec has `${{ secrets.NAME }}`. */
  usesSecrets?: true;
  id?: string;
  /** The item's former paths, including those implied by a parent's `movedFrom`. */
  movedFrom: string[];
  /** The paths that its own and its parents' `deleteFirst` may mean. */
  deleteFirst?: string[];
  /** These five are inherited from the parent unless the item sets them. */
  context?: string;
  onOrphan?: OnOrphan;
  attempts?: number;
  timeoutMs?: number;
  graceMs?: number;
}

/**
 * A dependency on another item. There is none for a target that is switched off, or that is optional and undeclared.
 */
export interface Need {
  /** The target's path. A target that is not declared must be in the inventory. */
  path: string;
  optional?: true;
  /** The reason that plans show, such as "imports dbUrl". */
  why?: string;
  at: JsonPath;
}

export interface FlatInstallation {
  name: string;
  /** The top-level parameters in effect. */
  parameters: Record<string, Json>;
  /**
   * Parents come before their children. Invalid items are kept if possible, so that later checks report their other
   * problems.
   */
  items: FlatItem[];
  /** The values and defaults of the sub-installations' parameters. */
  innerParameters?: JsonObject[];
  /** What the top-level items export, in the form of `FlatItem.imports`. */
  exports?: FlatItem['imports'];
  problems: Problem[];
}
