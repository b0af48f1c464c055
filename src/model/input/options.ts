import ms from 'ms';
import * as z from 'zod';

const DAY_MS = 86_400_000;

export const durationMs = (duration: string): number => ms(duration as ms.StringValue);

export const durationSchema = z
  .string()
  .regex(/^\d{1,9}(\.\d{1,3})?(ms|s|m|h)$/, { error: 'expected a duration such as 30s, 5m or 1h', abort: true })
  .refine((duration) => durationMs(duration) > 0 && durationMs(duration) <= DAY_MS, 'expected above 0 and at most 24h');

const NO_GRACE = 'expected a duration such as 7d or 12h, or 0';

/** YAML reads a bare 0 as a number. */
export const graceSchema = z.union([z.literal(0), z.string().regex(/^(0|\d{1,5}[smhd])$/, NO_GRACE)], NO_GRACE);

export const attemptsSchema = z.int().min(1).max(1000);

const names = (description: string) => z.array(z.string().min(1)).optional().describe(description);

const scopeSchema = z.strictObject({
  contexts: names('The kubeconfig contexts that it may use.'),
  namespaces: names('The Namespaces that it may read and change. Other cluster-scoped objects are refused.'),
  secrets: names('The names that ${{ secrets.NAME }} may have.'),
  types: names('The item types that it may declare.'),
});

export const labelsSchema = z.record(
  z.string().regex(/^[A-Za-z0-9][\w./-]{0,99}$/, 'expected up to 100 letters, digits, ".", "/", "_" and "-"'),
  z.string().regex(/^[\w.:/@+-]{0,100}$/, 'expected up to 100 letters, digits and characters of ".:/@+_-"'),
);

export const optionsSchema = z.strictObject({
  mode: z.enum(['apply', 'plan', 'destroy', 'drift']).default('apply'),
  /** With mode `plan`, shows the plan of a destroy instead of the plan of an apply. */
  destroy: z.boolean().default(false),
  /** For a destroy: an unknown installation is a success. */
  ignoreMissing: z.boolean().optional(),
  /** For a destroy: also deletes what it would leave only because that may have data. */
  purge: z.boolean().optional(),
  /** How long data stays before it is deleted. The default is the worker's, and 0 for a destroy. */
  grace: graceSchema.optional(),
  /** The run only deletes what is retired: what is `due`, or all of it `now`. It needs only the installation's name. */
  expire: z.enum(['due', 'now']).optional(),
  /** Parameter values. `set` wins over `parameters`, and both over the file's defaults. */
  parameters: z.record(z.string(), z.json()).default({}),
  set: z.record(z.string(), z.json()).default({}),
  /** Takes these items from the input, and all others from the last revision. */
  only: z.array(z.string().min(1)).min(1).optional(),
  namespace: z.string().min(1).optional(),
  context: z.string().min(1).optional(),
  /** It is recorded, and later runs keep it until one gives another. */
  scope: scopeSchema.optional(),
  /** For the items that do not set `createNamespace` themselves. */
  createNamespace: z.boolean().optional(),
  diff: z.boolean().default(false),
  allowMassDeletion: z.boolean().default(false),
  maxDeletions: z.int().min(0).optional(),
  expectPlan: z.string().min(1).optional(),
  adopt: z.boolean().default(false),
  /** Objects that may be deleted and created again to change an immutable field. */
  replace: z.array(z.string().min(1)).optional(),
  allowRetarget: z.boolean().default(false),
  onFailure: z.enum(['pause', 'rollback']).default('pause'),
  schedule: z.enum(['waves', 'eager']).default('waves'),
  concurrency: z.int().min(1).max(500).optional(),
  attempts: attemptsSchema.default(5),
  timeout: durationSchema.default('5m'),
  noWait: z.boolean().default(false),
  /** Added to the installation's labels. An empty value removes one. */
  labels: labelsSchema.optional(),
  reason: z.string().max(2000).optional(),
  /** Defaults to the identity that Temporal recorded for the start. */
  sender: z.string().max(2000).optional(),
  /** Puts the installation's outputs into the workflow's result, and so into Temporal's history. */
  outputs: z.boolean().optional(),
  /** Takes the declaration from a revision, in place of the input. `payload` is that of the signal of the same name. */
  fromRevision: z
    .strictObject({
      action: z.enum(['resume', 'skip', 'approve', 'rollback']),
      to: z.int().min(1).optional(),
      payload: z.record(z.string(), z.json()).optional(),
    })
    .optional(),
  /** The client sets this for an installation that it has read from files, so that the guard can tell a slip. */
  readFrom: z
    .strictObject({
      environment: z.string().optional(),
      /** For each YAML file, whether it has content. */
      files: z.record(z.string(), z.boolean()),
    })
    .optional(),
  /** The client sets this for a run with a request id, to tell a repeated request from a conflicting one. */
  requestHash: z.string().max(100).optional(),
  /**
   * `yes` and `detach` have no effect on the workflow. They are accepted so that callers can forward command-line
   * flags.
   */
  yes: z.boolean().optional(),
  detach: z.boolean().optional(),
});

export type Options = z.output<typeof optionsSchema>;
export type OptionsInput = z.input<typeof optionsSchema>;
