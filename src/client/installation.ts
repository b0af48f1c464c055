// Types for an installation that a program writes. A test keeps their fields equal to those of the workflow's schema.
import type { Json } from '../model/core/index.js';
import type { FileBundle, ItemFields } from '../model/input/index.js';

/** Text with a placeholder, such as `${{ parameters.replicas }}`, which may stand for a value of any type. */
type Placeholder = `${string}\${{${string}}}${string}`;
type OrPlaceholders<Fields> = { [Field in keyof Fields]: Fields[Field] | Placeholder };

type Parameters = Record<string, unknown>;
type IgnoreFields = { kind: string; name?: string; paths: string[] }[];
type DeletionGroups = {
  scope?: 'namespaced' | 'cluster' | 'crds';
  apiVersion?: string;
  kind?: string;
  names?: string[];
  namespaces?: string[];
}[][];

export interface CommandSpec {
  apply: Json[];
  delete: Json[];
  env?: Record<string, string | number | boolean>;
  cwd?: string;
  contents?: FileBundle;
}

/** CEL expressions over an object of the kind. */
type Health = { kind: string; ready: string; failed?: string }[];

export interface KubernetesSpec {
  objects: object[];
  namespace?: string;
  createNamespace?: boolean;
  replace?: boolean;
  health?: Health;
  context?: string;
  ignoreFields?: IgnoreFields;
}

export interface HelmSpec {
  chart: string;
  repo?: string;
  version?: string;
  plainHttp?: boolean;
  release?: string;
  namespace?: string;
  context?: string;
  storageNamespace?: string;
  createNamespace?: boolean;
  wait?: boolean;
  health?: Health;
  postRenderer?: string;
  postRendererArgs?: string[];
  setIntegers?: Record<string, number | string>;
  ignoreFields?: IgnoreFields;
  values?: object | null;
  crds?: 'create' | 'update' | 'skip';
  deletionGroups?: DeletionGroups;
  deletionGroupsDuringUpdate?: DeletionGroups;
  autoInstall?: 'keep' | 'remove' | 'skip';
  chartFiles?: FileBundle;
  siblingCharts?: Record<string, FileBundle>;
}

export interface ActivitySpec {
  taskQueue: string;
  apply: string;
  delete: string;
  params: unknown;
  heartbeatTimeout?: string;
}

export interface SubInstallationSpec<Custom = unknown> {
  items?: Item<Custom>[];
  /** An included installation, in place of `items`. */
  content?: Omit<Installation<Custom>, 'name' | 'manifests'> & { name?: string };
  parameters?: Parameters;
  context?: string;
}

type Specs<Custom> = Custom & {
  command: OrPlaceholders<CommandSpec>;
  kubernetes: OrPlaceholders<KubernetesSpec>;
  helm: OrPlaceholders<HelmSpec>;
  activity: OrPlaceholders<ActivitySpec>;
  installation: SubInstallationSpec<Custom>;
};

/** The common fields, and one type key. `Custom` maps the type keys of your own providers to their specs. */
export type Item<Custom = unknown> = OrPlaceholders<ItemFields> &
  { [Type in keyof Specs<Custom>]: Pick<Specs<Custom>, Type> }[keyof Specs<Custom>];

/** Annotate an installation with this type, or check it with `satisfies`, and a misspelt field does not compile. */
export type Installation<Custom = unknown> = {
  $schema?: string;
  name: string;
  parameters?: Parameters;
} & ({ items: Item<Custom>[]; manifests?: never } | { manifests: object[]; items?: never });
