import * as z from 'zod';
import { type HookProgress, type IgnoreFields, ignoreFieldsSchema, type Seen, type Target } from '../../kube/index.js';
import type { JsonObject } from '../../model/core/index.js';
import { deletionGroupsSchema, type FileBundle, fileBundleSchema, importsUsedIn } from '../../model/input/index.js';
import { hashOf } from '../../support/index.js';

/** A text that the plan needs, and that can therefore contain no import. */
const knownEarly = z
  .string()
  .min(1)
  .refine((text) => importsUsedIn(text).length === 0, { error: 'imports can only be used in values', abort: true });

export const releaseNameSchema = knownEarly
  .max(53, "a release's name has at most 53 characters")
  .regex(
    /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
    "a release's name has lower-case letters, digits, hyphens and dots",
  );

export const namespaceSchema = knownEarly
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, "a namespace's name has lower-case letters, digits and hyphens");

export const helmSchema = z.strictObject({
  chart: knownEarly.describe('A folder, a .tgz, an oci:// or https:// address, or the name of a chart in `repo`.'),
  repo: knownEarly.regex(/^(https?|oci):\/\/./, 'expected an https://, http:// or oci:// address').optional(),
  version: knownEarly.optional().describe('A version or a range. Left out, the newest.'),
  plainHttp: z.boolean().optional().describe('Reach the OCI registry without TLS.'),
  release: releaseNameSchema.optional().describe("Left out, the item's name."),
  namespace: namespaceSchema.optional(),
  createNamespace: z.boolean().optional(),
  crds: z
    .enum(['create', 'update', 'skip'])
    .optional()
    .describe(
      "What happens to the chart's crds/ folder, on upgrades too. The default, create, adds only those that are missing.",
    ),
  ignoreFields: ignoreFieldsSchema.optional(),
  deletionGroups: deletionGroupsSchema
    .optional()
    .describe('An uninstall deletes group by group, and leaves the objects that are in no group.'),
  deletionGroupsDuringUpdate: deletionGroupsSchema
    .optional()
    .describe('The same as deletionGroups, for the objects that an upgrade drops.'),
  values: z.record(z.string(), z.json()).nullish(),
  valuesFiles: z
    .array(z.string())
    .max(0, 'a worker reads no local files: merge them into values, as the command line and readInstallation do')
    .optional(),
  autoInstall: z
    .enum(['keep', 'remove', 'skip'])
    .optional()
    .describe('What becomes of the charts that catalog.cattle.io/auto-install names. Left out, keep.'),
  chartFiles: fileBundleSchema.optional().describe('The content of a local chart. The client fills it in.'),
  siblingCharts: z
    .record(z.string(), fileBundleSchema)
    .optional()
    .describe('The content of the charts that a local chart auto-installs, by name. The client fills it in.'),
});

export type HelmSpec = z.infer<typeof helmSchema>;

export type ReleaseRef = { cluster: string; namespace: string; release: string };

export type Grouping = Pick<HelmSpec, 'deletionGroups' | 'deletionGroupsDuringUpdate'>;

export const groupingOf = ({ deletionGroups, deletionGroupsDuringUpdate }: Grouping): Grouping => ({
  ...(deletionGroups && { deletionGroups }),
  ...(deletionGroupsDuringUpdate && { deletionGroupsDuringUpdate }),
});

/** What is recorded for one release. With the chart in it, a rollback needs no repository. */
export type ReleaseSpec = Target &
  ReleaseRef &
  Grouping & {
    /** Absent only for a remote chart in a plan that may ask no server. */
    chartFiles?: FileBundle;
    /** A digest of where a remote chart came from. Its address may contain credentials. */
    origin?: string;
    values: JsonObject;
    createNamespace: boolean;
    crds?: HelmSpec['crds'];
    /** A person has asked, with `resume`, to uninstall the release without its hooks. */
    noHooks?: boolean;
    ignoreFields?: IgnoreFields;
    /** No item declares it: another chart asked for it. */
    autoInstalled?: true;
  };

/** Recorded in clear. */
export type ReleaseFacts = Target &
  ReleaseRef &
  Grouping & {
    digest: string;
    viaDefault?: true;
    origin?: string;
    chart?: string;
    version?: string;
    provides?: string[];
  };

/** The Pods that a deletion waits for: those in these namespaces that descend from objects with these UIDs. */
export type PodOwners = { namespaces: string[]; uids: string[] };

/** An object outside the release that an object inside it needs. `holds`: it is a reference, and not a guess. */
export type Need = { to: string; why: string; holds?: true };

/** The latest run of one Job of a chart. Without a uid, it records the intent to create the Job. */
export type JobRun = Seen & {
  /** A digest of what the Job does. */
  work: string;
  /** The uid of an older Job that had the name when the intent was recorded. */
  predecessor?: string;
  succeeded?: true;
  /** Why it failed. Its log is left out, since the handle is stored unencrypted. */
  failure?: string;
  /** The Coppice run that reported the Job as failed. Only a later one may start it again. */
  failedIn?: string;
};

type Adoption = { runId: string; keys: string[] };

export type ReleaseHandle = {
  /** By the key of the Job. */
  jobs?: Record<string, JobRun>;
  /** The revision that the last apply left. */
  revision?: number;
  borrowed?: true;
  createdNamespace?: true;
  /** The names of what an uninstall leaves behind. */
  staying?: string[];
  needs?: Need[];
  /** The keys of Namespaces in the chart that something else had made. They are never deleted. */
  borrowedNamespaces?: string[];
  /** The keys of objects that existed before this run took them over. Its rollback leaves them in place. */
  adopted?: Adoption;
  /** The same for the runs before that one, which a rollback to an earlier revision undoes too. */
  adoptedEarlier?: Adoption[];
  /** What the chart has in `crds/`, as object keys and kind keys, and the policy that was last applied to it. */
  crds?: { policy: string; keys: string[]; kinds: string[] };
  /** The keys of the objects that may still have a shield on them. See shield.ts. */
  shielded?: string[];
  /** Set once an uninstall has begun. `unlabelled` has the uids of its objects that lack Helm's annotations. */
  uninstall?: { unlabelled: string[]; preDelete?: HookProgress | 'done'; postDelete?: HookProgress | 'done' };
  /** The fields of the tools that deployed its objects before have been taken over. */
  takenOver?: true;
  /** The keys of the objects that this run, the last to do so, replaced to change an immutable field. */
  replaced?: { runId: string; keys: string[] };
  podOwners?: PodOwners;
  /** One of its objects was terminating, and has to be created again once it is gone. */
  replacing?: true;
};

/** The keys of the objects that these runs took over with `--adopt`. */
export const adoptedBy = (runs: string[] = [], { adopted, adoptedEarlier = [] }: ReleaseHandle = {}): string[] =>
  [...adoptedEarlier, ...(adopted ? [adopted] : [])].flatMap(({ runId, keys }) => (runs.includes(runId) ? keys : []));

/** The keys of the objects that a release only uses, or that a rollback of these runs gives back. */
export const notOwnedBy = (handle: ReleaseHandle, undoing?: string[]): Set<string> =>
  new Set([...(handle.borrowedNamespaces ?? []), ...adoptedBy(undoing, handle)]);

export const releaseName = ({ namespace, release }: ReleaseRef): string => `release ${namespace}/${release}`;

/** The part of the spec that decides what the release contains. */
export const essenceOf = ({ chartFiles, origin, values }: ReleaseSpec): JsonObject => ({
  chart: (chartFiles as JsonObject | undefined) ?? origin ?? null,
  values,
});

export const digestOf = (spec: ReleaseSpec): string => hashOf(essenceOf(spec));
