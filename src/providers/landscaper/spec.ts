import * as z from 'zod';
import { isJsonPath } from './json-path.js';

const jsonPath = z
  .string()
  .refine(isJsonPath, 'expected a JSONPath, such as .status.conditions[?(@.type=="Ready")].status');

const kind = { apiVersion: z.string().min(1), kind: z.string().min(1) };
const reference = z.object({ ...kind, name: z.string().min(1), namespace: z.string().nullish() });

/** The kubeconfig context. Planning replaces it with the name that the kubeconfig has, and adds the cluster's id. */
const target = { context: z.string().optional(), cluster: z.string().optional() };

const checkSchema = z.strictObject({
  ...target,
  name: z.string().optional(),
  resourceSelector: z.array(reference).optional(),
  labelSelector: z.object({ ...kind, matchLabels: z.record(z.string(), z.string()).nullish() }).optional(),
  requirements: z.array(
    z.object({
      jsonPath,
      operator: z.enum(['exists', '!', '=', '==', '!=', 'in', 'notin']),
      values: z.array(z.object({ value: z.json() })).nullish(),
    }),
  ),
});

const fieldSchema = z.strictObject({
  ...target,
  jsonPath,
  fromResource: reference,
  fromObjectRef: z.object({ ...kind, jsonPath }).optional(),
});

export const landscaperSchema = z.strictObject({
  /** Why Coppice cannot apply the item, and what to pass instead. */
  unsupported: z.string().optional(),
  /** The item is not part of the graph. It exists only to make a run fail with the message in `unsupported`. */
  isRemark: z.boolean().optional(),
  /** Landscaper's custom readiness checks. The item is ready once all of them pass. */
  ready: z.array(checkSchema).optional(),
  /** A digest of the deploy item that the checks are for. They run once for each. */
  after: z.string().optional(),
  /** The fields of live objects that make up the item's output, each with what templates did to it. */
  read: z
    .array(
      z.strictObject({
        name: z.string(),
        field: fieldSchema,
        steps: z.array(z.enum(['b64dec', 'b64enc', 'string'])),
        /** A template was rendered as if the value were not empty, false or 0. */
        nonEmpty: z.boolean().optional(),
      }),
    )
    .optional(),
});

export type LandscaperSpec = z.infer<typeof landscaperSchema>;
export type Check = z.infer<typeof checkSchema>;
export type Field = z.infer<typeof fieldSchema>;
export type ResourceRef = z.infer<typeof reference>;
